#include "client/plants/transfer.h"

#include <algorithm>
#include <cmath>
#include <unsupported/Eigen/MatrixFunctions>

#include "client/plants/families.h"

namespace wary::plants {

Polynomial Lags(const std::vector<double>& times, Polynomial factor) {
  for (const double time : times) {
    factor.push_back(0);
    for (std::size_t i = factor.size() - 1; i > 0; --i)
      factor[i] = time * factor[i] + factor[i - 1];
    factor[0] *= time;
  }
  return factor;
}

// The controllable canonical form.
Channel DiscreteChannel(const Polynomial& numerator, const Polynomial& denominator,
                        int dead_steps) {
  const Index order = std::ssize(denominator) - 1;
  Channel channel = {Matrix::Zero(order, order), Vector::Unit(order, 0), Vector::Zero(order),
                     dead_steps};
  channel.a.row(0) = -ToVector(denominator).tail(order).transpose() / denominator[0];
  channel.a.bottomLeftCorner(order - 1, order - 1).setIdentity();
  channel.c.tail(std::ssize(numerator)) = ToVector(numerator) / denominator[0];
  return channel;
}

Channel SampledChannel(const Polynomial& numerator, const Polynomial& denominator, double dead_time,
                       double period) {
  Channel channel =
      DiscreteChannel(numerator, denominator, static_cast<int>(std::lrint(dead_time / period)));
  const Index order = channel.a.rows();
  Matrix held = Matrix::Zero(order + 1, order + 1);
  held.topRows(order) << period * channel.a, period * channel.b;
  const Matrix step = held.exp();
  channel.a = step.topLeftCorner(order, order);
  channel.b = step.topRightCorner(order, 1);
  return channel;
}

// The state is each channel's own, followed by the inputs of earlier steps, the latest first.
void SetChannels(Plant& plant, const std::vector<std::vector<Channel>>& channels, double rest) {
  const Index inputs = std::ssize(channels[0]);
  Index order = 0;
  Index past = 0;
  for (const auto& row : channels) {
    for (const Channel& channel : row) {
      order += channel.a.rows();
      past = std::max(past, inputs * channel.dead_steps);
    }
  }
  plant.start = FixedStart(Vector::Zero(order + past));
  plant.mean = [=](const Vector& state, const Vector& input) {
    Vector history(inputs + past);
    history << input.array() - rest, state.tail(past);
    Vector next(state.size());
    next.tail(past) = history.head(past);
    Index first = 0;
    for (const auto& row : channels) {
      for (Index j = 0; j < inputs; ++j) {
        const auto& [a, b, c, dead_steps] = row[j];
        next.segment(first, b.size()) =
            a * state.segment(first, b.size()) + b * history(inputs * dead_steps + j);
        first += b.size();
      }
    }
    return next;
  };
  plant.sensor.output = [=](const Vector& state) {
    Vector output = Vector::Constant(std::ssize(channels), rest);
    Index first = 0;
    for (Index i = 0; i < output.size(); ++i) {
      for (const Channel& channel : channels[i]) {
        output(i) += channel.c.dot(state.segment(first, channel.c.size()));
        first += channel.c.size();
      }
    }
    return output;
  };
}

}  // namespace wary::plants
