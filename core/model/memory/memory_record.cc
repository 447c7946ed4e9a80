// What the model with memory adds to a Record, and takes from one.

#include <algorithm>
#include <cmath>

#include "core/base/record_parts.h"
#include "core/model/memory/memory_model.h"

namespace wary {

Record::FilterBank Bank::Save() const {
  const BankShape& shape = past_.shape();
  Matrix factor = moments_.triangularView<Eigen::Lower>();
  FactorInPlace(factor);
  const auto roots = [&](Index first, Index count) {
    return Listed(factor.middleRows(first, count).transpose());
  };
  return {.time_constant = past_.time(),
          .steps = steps_,
          .centre = Listed(centre_),
          .reading_filters = Listed(past_.filters().head(shape.reading_size())),
          .disturbance_filters =
              Listed(past_.filters().segment(shape.reading_size(), shape.disturbance_size())),
          .action_filters = Listed(past_.filters().tail(shape.action_size())),
          .root_constants = roots(0, 1),
          .root_levels = roots(1, columns_.readings - 1),
          .root_reading_filters = roots(columns_.readings, shape.reading_size()),
          .root_disturbance_filters = roots(columns_.disturbances, shape.disturbance_size()),
          .root_action_filters = roots(columns_.actions, shape.action_size()),
          .root_changes = roots(columns_.changes, shape.states)};
}

bool Bank::Load(const Record::FilterBank& saved, const Sample& last) {
  const BankShape& shape = past_.shape();
  const Index rows = std::ssize(saved.root_constants);
  if (saved.time_constant != past_.time() ||
      std::ssize(saved.reading_filters) != shape.reading_size() ||
      std::ssize(saved.disturbance_filters) != shape.disturbance_size() ||
      std::ssize(saved.root_disturbance_filters) != rows * shape.disturbance_size() ||
      std::ssize(saved.action_filters) != shape.action_size() ||
      std::ssize(saved.root_levels) != rows * (columns_.readings - 1) ||
      std::ssize(saved.root_reading_filters) != rows * shape.reading_size() ||
      std::ssize(saved.root_action_filters) != rows * shape.action_size() ||
      std::ssize(saved.root_changes) != rows * shape.states) {
    return false;
  }
  moments_.setZero();
  for (Index k = 0; k < rows; ++k) {
    const auto part = [&](const Record::Numbers& numbers) {
      const Index size = std::ssize(numbers) / rows;
      return AsColumn(numbers).segment(k * size, size);
    };
    row_ << saved.root_constants[k], part(saved.root_levels), part(saved.root_reading_filters),
        part(saved.root_disturbance_filters), part(saved.root_action_filters),
        part(saved.root_changes);
    AddMoments(row_, 1, moments_);
  }
  steps_ = std::max(saved.steps, 0.0);
  centre_ = AsColumn(saved.centre);
  Rest(last, last.sent);
  past_.filters() << AsColumn(saved.reading_filters), AsColumn(saved.disturbance_filters),
      AsColumn(saved.action_filters);
  Regressors(past_, last.acting, row_);
  return true;
}

void ActionNoise::Save(Record::Memory& saved) const {
  saved.noise_growth = Listed((growth_ / base_).cwiseSqrt());
  saved.mean_action = Listed(mean_);
}

void ActionNoise::Load(const Record::Memory& saved) {
  growth_ = AsColumn(saved.noise_growth).cwiseAbs2();
  mean_ = AsColumn(saved.mean_action);
}

void Scout::Save(Record::Memory& saved) const {
  for (Index ago = history_.size() - 1; ago >= 0; --ago) {
    history_.With(ago, [&](const Sample& sample) {
      Append(sample.reading, saved.readings);
      Append(sample.disturbance, saved.disturbances);
      Append(sample.sent, saved.sent);
      Append(sample.acting, saved.acting);
      saved.weights.push_back(sample.weight);
      saved.restarts.push_back(sample.restart ? 1 : 0);
    });
  }
  if (history_.size() > 0) saved.banks.push_back(bank_.Save());
}

void Scout::Load(const Record::Memory& saved) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const Index d = problem_.disturbances();
  Index count = std::min({std::ssize(saved.readings) / n, std::ssize(saved.sent) / m,
                          std::ssize(saved.acting) / m, std::ssize(saved.weights),
                          std::ssize(saved.restarts)});
  if (d > 0) count = std::min(count, std::ssize(saved.disturbances) / d);
  for (Index k = 0; k < count; ++k) {
    history_.Add({AsColumn(saved.readings).segment(k * n, n),
                  AsColumn(saved.sent).segment(k * m, m), AsColumn(saved.acting).segment(k * m, m),
                  std::clamp(saved.weights[k], 0.0, 1.0), saved.restarts[k] != 0,
                  AsColumn(saved.disturbances).segment(k * d, d)});
  }
  if (count == 0) return;
  first_action_ = off_action_ = opposite_action_ = AsColumn(saved.sent).head(m);
  Restore(saved, 0, bank_);
}

bool Scout::Restore(const Record::Memory& saved, Index number, Bank& bank) const {
  bool same = number < std::ssize(saved.banks);
  history_.With(0,
                [&](const Sample& last) { same = same && bank.Load(saved.banks[number], last); });
  if (!same) Replay(bank);
  return same;
}

// Its banks follow the scout's.
void MemoryModel::Save(Record::Memory& saved) const {
  action_noise_.Save(saved);
  for (Index k = first_; k < end_; ++k) saved.banks.push_back(banks_[k].Save());
  saved.bank = fitted_ ? 1 + bank_ - first_ : 0;
}

bool MemoryModel::Load(const Record::Memory& saved, bool best_forecasts) {
  action_noise_.Load(saved);
  end_ = std::ssize(saved.banks) > kStarts * kBanks ? kStarts * kBanks : kBanks;
  bool kept = false;
  for (Index k = first_; k < end_; ++k)
    kept = (scout_.Restore(saved, 1 + k, banks_[k]) && saved.bank == 1 + k) || kept;
  if (saved.bank == 0) return false;
  // The prior follows the noise, and the first comparison is what measures that.
  Compare();
  Compare();
  return Adopt(best_forecasts, kept ? std::optional<Index>(saved.bank - 1) : std::nullopt) && kept;
}

}  // namespace wary
