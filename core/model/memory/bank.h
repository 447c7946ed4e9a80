// One bank of filters, with the evidence for every regression on it: the weighted sum of r rᵀ over
// all steps, where r = (1, y − centre, d, acting u, z, y' − y). Its first four parts are the
// levels.

#ifndef WARY_CORE_MODEL_MEMORY_BANK_H_
#define WARY_CORE_MODEL_MEMORY_BANK_H_

#include <cmath>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/memory/history.h"
#include "core/model/memory/past.h"
#include "core/model/memory/tuning.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// Where each part of r begins.
struct Columns {
  explicit Columns(const BankShape& shape)
      : action_level(1 + shape.states + shape.disturbances),
        readings(action_level + shape.actions),
        disturbances(readings + shape.reading_size()),
        actions(readings + shape.action_at()),
        changes(readings + shape.size()),
        size(changes + shape.states) {}

  Index action_level, readings, disturbances, actions, changes, size;
};

// moments += weight × row rowᵀ, in the lower triangle.
inline void AddMoments(const Vector& row, double weight, Matrix& moments) {
  const Index size = row.size();
  for (Index j = 0; j < size; ++j) {
    if (row(j) != 0) moments.col(j).tail(size - j) += weight * row(j) * row.tail(size - j);
  }
}

// Replaces the lower triangle by its Cholesky factor. Unlike Eigen's, it goes on past a pivot that
// rounding has spoiled, as a plant without noise gives.
inline void FactorInPlace(Eigen::Ref<Matrix> matrix) {
  constexpr double kLeastPivot = 1e-13;  // As a share of its diagonal entry.
  const Index size = matrix.rows();
  for (Index j = 0; j < size; ++j) {
    auto column = matrix.col(j).tail(size - j);
    const double least = kLeastPivot * column(0);
    for (Index k = 0; k < j; ++k) column -= matrix(j, k) * matrix.col(k).tail(size - j);
    if (!(column(0) > least)) {
      column.setZero();
      column(0) = least;
    }
    if (column(0) > 0) column /= std::sqrt(column(0));
  }
}

// Its moments are not touched until Start(), so an unused bank takes no resident memory. Keeps a
// reference to the Problem. Allocates only on construction.
class Bank {
 public:
  Bank(const Problem& problem, const BankShape& shape, double time)
      : problem_(problem),
        columns_(shape),
        past_(shape, time),
        centre_(Vector::Zero(shape.states)),
        row_(Vector::Zero(columns_.size)),
        moments_(columns_.size, columns_.size) {}

  const Past& past() const { return past_; }
  const Columns& columns() const { return columns_; }
  const Vector& centre() const { return centre_; }
  const Matrix& moments() const { return moments_; }
  // The number of steps that the moments are worth.
  double steps() const { return steps_; }

  // As Past's. Start() must follow.
  void Retime(double time) { past_.Retime(time); }
  // Drops all evidence. Before the first sample the plant was at rest, under `action`.
  void Start(const Sample& first, VectorView action) {
    moments_.setZero();
    steps_ = motion_ = 0;
    centre_ = first.reading;
    Rest(first, action);
    Finish(first);
  }

  void Add(const Sample& sample) {
    if (sample.restart) {
      Rest(sample, past_.action());
    } else {
      auto change = row_.tail(centre_.size());
      change = sample.reading - past_.reading();
      problem_.Wrap(change);
      if (sample.weight > 0) {
        const double motion = row_.segment(columns_.actions, past_.shape().actions).squaredNorm() +
                              row_.segment(columns_.readings, centre_.size()).squaredNorm();
        motion_ = std::max(motion, motion_ / 2);
        AddMoments(row_, sample.weight / std::max(motion_ / (kWildMotion * kWildMotion), 1.0),
                   moments_);
        ++steps_;
      }
      past_.Reach(problem_, sample.reading, sample.disturbance);
    }
    Finish(sample);
  }

  // The readings are this much higher than the filters know, by no motion of the plant's.
  void Shift(const Vector& readings) { past_.reading() += readings; }

  // Makes all evidence so far count for this share.
  void Discount(double share) {
    moments_ *= share;
    steps_ *= share;
  }

  // Sets all of r but the change, for a step from `past` under `acting`.
  void Regressors(const Past& past, VectorView acting, Vector& row) const {
    row.head(columns_.changes) << 1, past.reading() - centre_, past.disturbance(), acting,
        past.filters();
    problem_.Wrap(row.segment(1, centre_.size()));
  }

  Record::FilterBank Save() const;
  // `last` is the latest sample. Returns false, having changed nothing, if the saved bank is of
  // another time or shape.
  bool Load(const Record::FilterBank& saved, const Sample& last);
  void Transfer(Archive& archive) {
    archive.Part("past", past_);
    archive.Array("centre", centre_);
    archive.Array("row", row_);
    archive.Array("moments", moments_);
    archive.Number("steps", steps_);
    archive.Number("motion", motion_);
  }

 private:
  void Rest(const Sample& sample, VectorView action) {
    past_.Rest(sample.reading, action);
    past_.disturbance() = sample.disturbance;
  }

  void Finish(const Sample& sample) {
    past_.Act(sample.sent);
    Regressors(past_, sample.acting, row_);
    row_.tail(centre_.size()).setZero();
  }

  const Problem& problem_;
  Columns columns_;
  Past past_;
  Vector centre_, row_;
  Matrix moments_;
  double steps_ = 0;
  double motion_ = 0;  // The recent peak of the squared changes.
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_BANK_H_
