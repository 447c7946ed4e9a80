// What a plant's past leaves in a bank of filters. The changes of each reading, disturbance and
// action pass through a chain of orthonormal filters: first the latest change itself, then Laguerre
// filters
//
//   zₖ' = a zₖ + √(1 − a²) inₖ,   inₖ₊₁ = √(1 − a²) zₖ − a inₖ,   a = exp(−1 / time).
//
// A shorter chain is a prefix of a longer one, and at rest every filter is 0.

#ifndef WARY_CORE_MODEL_MEMORY_PAST_H_
#define WARY_CORE_MODEL_MEMORY_PAST_H_

#include <cmath>
#include <utility>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/problem.h"

namespace wary {

// The sizes of a bank. Its state z holds filter f of reading i at f × states + i, then the
// disturbances' likewise, and then the actions'. A disturbance has as many as a reading.
struct BankShape {
  Index reading_size() const { return reading_filters * states; }
  Index action_size() const { return action_filters * actions; }
  Index disturbance_size() const { return reading_filters * disturbances; }
  Index action_at() const { return reading_size() + disturbance_size(); }
  Index size() const { return action_at() + action_size(); }

  Index states = 0;
  Index actions = 0;
  Index reading_filters = 0;
  Index action_filters = 0;
  Index disturbances = 0;
};

// Copying between two of one shape allocates nothing.
class Past {
 public:
  Past(const BankShape& shape, double time)
      : shape_(shape),
        filters_(Vector::Zero(shape.size())),
        reading_(Vector::Zero(shape.states)),
        disturbance_(Vector::Zero(shape.disturbances)),
        action_(Vector::Zero(shape.actions)) {
    Retime(time);
  }

  // The filters keep their values.
  void Retime(double time) {
    time_ = time;
    pole_ = time > 0 ? std::exp(-1 / time) : 0;
  }

  const BankShape& shape() const { return shape_; }
  double time() const { return time_; }
  const Vector& filters() const { return filters_; }  // z
  const Vector& reading() const { return reading_; }
  const Vector& disturbance() const { return disturbance_; }
  const Vector& action() const { return action_; }

  // The plant has long been at rest here.
  void Rest(VectorView reading, VectorView action) {
    filters_.setZero();
    reading_ = reading;
    action_ = action;
  }
  // Each step is one See() and then one Act(). The reading must continue from the last one without
  // wrapping.
  void See(VectorView reading) { Pass(reading, shape_.reading_filters, reading_, filters_.data()); }
  // Goes with each See(), unless the disturbances' filters are at rest and stay so.
  void Sense(VectorView disturbance) {
    Pass(disturbance, shape_.reading_filters, disturbance_,
         filters_.data() + shape_.reading_size());
  }
  // Both, for a reading that may have wrapped.
  void Reach(const Problem& problem, VectorView reading, VectorView disturbance) {
    for (Index i = 0; i < reading.size(); ++i)
      reading_(i) = reading(i) - problem.Wrapped(i, reading(i) - reading_(i));
    See(reading);
    Sense(disturbance);
  }
  void Act(VectorView action) {
    Pass(action, shape_.action_filters, action_, filters_.data() + shape_.action_at());
  }
  // Renames the last reading, as when an angle wraps.
  Vector& reading() { return reading_; }
  Vector& disturbance() { return disturbance_; }
  Vector& filters() { return filters_; }

  void Transfer(Archive& archive) {
    archive.Array("filters", filters_);
    archive.Array("reading", reading_);
    archive.Array("disturbance", disturbance_);
    archive.Array("action", action_);
  }

 private:
  void Pass(VectorView value, Index count, Vector& last, double* filters) const {
    const double gain = std::sqrt(1 - pole_ * pole_);
    const Index signals = last.size();
    for (Index i = 0; i < signals; ++i) {
      double input = std::exchange(filters[i], value(i) - last(i));
      last(i) = value(i);
      for (Index f = 1; f < count; ++f) {
        double& filter = filters[f * signals + i];
        const double output = gain * filter - pole_ * input;
        filter = pole_ * filter + gain * input;
        // A signal that has stopped would decay into subnormal numbers, which are slow.
        if (std::abs(filter) < kNegligible) filter = 0;
        input = output;
      }
    }
  }

  static constexpr double kNegligible = 1e-100;

  BankShape shape_;
  double time_ = 0, pole_ = 0;
  Vector filters_, reading_, disturbance_, action_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_PAST_H_
