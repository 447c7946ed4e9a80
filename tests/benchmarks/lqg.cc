#include "tests/benchmarks/lqg.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <deque>

#include "core/riccati.h"

namespace wary::bench {
namespace {

// Its estimate is the channel's state, followed by the load that reaches the channel now.
class Lqg {
 public:
  Lqg(const plants::ProcessLoop& loop, double drift)
      : plant_(plants::LoopPlant(loop)),
        order_(loop.channel.b.size()),
        pending_(loop.channel.dead_steps) {
    const auto& [a, b, c, dead_steps] = loop.channel;
    transition_ = Matrix::Identity(order_ + 1, order_ + 1);
    transition_.topRows(order_) << a, b;
    input_ = output_ = estimate_ = Vector::Zero(order_ + 1);
    input_.head(order_) = b;
    output_.head(order_) = c;

    // The filter's Riccati equation is the regulator's, transposed. Variances are in the sensor's.
    Matrix wander = Matrix::Zero(order_ + 1, order_ + 1);
    wander(order_, order_) = std::pow(drift / plant_.sensor.noise_stddev, 2);
    const Matrix covariance =
        SolveRiccati({transition_.transpose(), output_, {}, {}}, {wander, Matrix{{1}}})
            .value()
            .cost_to_go;
    correction_ = covariance * output_ / (output_.dot(covariance * output_) + 1);

    const QuadraticCost cost = CostOf(plant_.config);
    const Matrix gain =
        SolveRiccati({a, b, {}, {}}, {c * cost.state * c.transpose(), cost.action}).value().gain;
    gain_ = gain.transpose();

    Matrix balance = transition_ - Matrix::Identity(order_ + 1, order_ + 1);
    balance.row(order_) = output_.transpose();
    rest_ = balance.fullPivLu().solve(Vector::Unit(order_ + 1, order_));
  }

  Vector operator()(const Simulation& simulation) {
    estimate_ += correction_ * (simulation.reading()(0) - output_.dot(estimate_));
    Vector ahead = estimate_;
    for (const double command : pending_) ahead = transition_ * ahead + input_ * command;
    const Vector offset = ahead - rest_ * simulation.setpoint()(0);
    const Signal& limits = plant_.config.actions[0];
    const double action = std::clamp(gain_.dot(offset.head(order_)) - offset(order_),
                                     limits.min.value_or(-HUGE_VAL), limits.max.value_or(HUGE_VAL));
    pending_.push_back(action);
    estimate_ = transition_ * estimate_ + input_ * pending_.front();
    pending_.pop_front();
    return Vector::Constant(1, action);
  }

 private:
  Plant plant_;
  Index order_;
  std::deque<double> pending_;
  Matrix transition_;
  Vector input_, output_, correction_, gain_, estimate_;
  Vector rest_;  // The state and the action that hold the output at 1.
};

}  // namespace

Driver TrueModelLqg(const plants::ProcessLoop& loop, double drift) { return Lqg(loop, drift); }

}  // namespace wary::bench
