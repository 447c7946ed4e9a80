#include "client/cli/design/learned_model.h"

#include <vector>

#include "client/plants/plant.h"

namespace wary::cli {

LearnedModel::LearnedModel(const Config& config, const Report& report)
    : delay(HasMemory(report.model_kind) ? 0 : config.delay_steps) {
  const Index n = std::ssize(config.states);
  const Index m = std::ssize(config.actions);
  const Memory& memory = report.memory;
  const Index size = memory.filter.size;
  const auto read = [](const std::vector<double>& values, Index rows, Index columns) -> Matrix {
    return values.empty() ? Matrix::Zero(rows, columns) : Unflatten(values, rows, columns);
  };
  transition = read(memory.filter.transition, size, size);
  from_reading = read(memory.filter.from_reading, size, n);
  from_action = read(memory.filter.from_action, size, m);
  action_effect = read(report.model.action_matrix, n, m);
  plant = {read(report.model.state_matrix, n, n), read(memory.effect, n, size),
           read(memory.last_action_effect, n, m)};
  policy = {read(report.gain, m, n), read(memory.memory_gain, m, size),
            read(memory.last_action_gain, m, m)};
  // The report's terms in the reading include what it does through z.
  for (Map* map : {&plant, &policy}) map->reading -= map->memory.lazyProduct(from_reading);
}

Matrix LearnedModel::StepResponse(const Vector& change, int steps) const {
  Matrix path = Matrix::Zero(plant.reading.rows(), steps);
  Vector reading = Vector::Zero(path.rows());
  Vector memory = Vector::Zero(transition.rows());
  Vector last = Vector::Zero(change.size());
  for (int step = delay; step < steps; ++step) {
    path.col(step) = plant.reading.lazyProduct(reading) + plant.memory.lazyProduct(memory) +
                     plant.last_action.lazyProduct(last) + action_effect.lazyProduct(change);
    memory = (transition.lazyProduct(memory) + from_reading.lazyProduct(path.col(step) - reading) +
              from_action.lazyProduct(change - last))
                 .eval();
    reading = path.col(step);
    last = change;
  }
  return path;
}

}  // namespace wary::cli
