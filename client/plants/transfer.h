// Linear plants that are given as a transfer function from each input to each output.

#ifndef WARY_CLIENT_PLANTS_TRANSFER_H_
#define WARY_CLIENT_PLANTS_TRANSFER_H_

#include <vector>

#include "client/plants/plant.h"
#include "core/algebra.h"

namespace wary::plants {

// Coefficients, from the highest power down.
using Polynomial = std::vector<double>;

// The product of `factor` and (T s + 1) for each time constant T.
Polynomial Lags(const std::vector<double>& times, Polynomial factor = {1});

// x' = a x + b (the input dead_steps ago),   output = cᵀx.
struct Channel {
  Matrix a;
  Vector b;
  Vector c;
  int dead_steps = 0;
};

// numerator(z) / denominator(z), which must be strictly proper.
Channel DiscreteChannel(const Polynomial& numerator, const Polynomial& denominator, int dead_steps);

// The same in s, with the input held for each period. The dead time is rounded to whole steps.
Channel SampledChannel(const Polynomial& numerator, const Polynomial& denominator, double dead_time,
                       double period);

// Gives the plant its dynamics, its start at rest and its sensor's output. Output i is the sum of
// channels[i][j] over the inputs j: the actions, and then the loads. All of them are deviations
// from `rest`.
void SetChannels(Plant& plant, const std::vector<std::vector<Channel>>& channels, double rest = 0);

}  // namespace wary::plants

#endif  // WARY_CLIENT_PLANTS_TRANSFER_H_
