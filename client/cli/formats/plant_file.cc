#include "client/cli/formats/plant_file.h"

#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/formats/yaml_values.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

constexpr std::size_t kMaxNoiseTerms = 256;

absl::StatusOr<NoiseTerm> ReadNoiseTerm(const YamlValue& value, Index n, Index m) {
  WARY_ASSIGN_OR_RETURN(const Fields fields, value.Fields({"a", "b", "variance"}));
  if (!fields.contains("a") && !fields.contains("b")) return value.Error("needs a, b or both");
  double variance = 1;
  if (const YamlValue* given = Find(fields, "variance")) {
    WARY_ASSIGN_OR_RETURN(variance, given->Number());
    if (variance < 0) return given->Error("must not be negative");
  }
  NoiseTerm term = {Matrix::Zero(n, n), Matrix::Zero(n, m)};
  for (const auto& [key, part] : {std::pair{"a", &term.a}, {"b", &term.b}}) {
    if (const YamlValue* given = Find(fields, key)) {
      WARY_ASSIGN_OR_RETURN(const Matrix matrix, ReadMatrix(*given));
      WARY_RETURN_IF_ERROR(CheckShape(*given, matrix, n, part->cols()));
      *part = std::sqrt(variance) * matrix;
    }
  }
  return term;
}

absl::StatusOr<Matrix> ReadAdditiveCovariance(const Fields& fields, Index n) {
  const YamlValue* covariance = Find(fields, "additive_covariance");
  const YamlValue* stddev = Find(fields, "additive_stddev");
  if (stddev == nullptr) {
    if (covariance == nullptr) return Matrix::Zero(n, n);
    return ReadSymmetric(*covariance, n, /*definite=*/false);
  }
  if (covariance != nullptr) return stddev->Error("cannot stand beside additive_covariance");
  WARY_ASSIGN_OR_RETURN(Vector values, ReadVector(*stddev));
  if (!stddev->is_list()) values = Vector::Constant(n, values(0)).eval();
  if (values.size() != n || values.minCoeff() < 0 || values.maxCoeff() > 1e100) {
    return stddev->Error(
        absl::StrFormat("must be one number from 0 to 1e100, or a list of %d such numbers", n));
  }
  return Matrix(values.cwiseAbs2().asDiagonal());
}

absl::StatusOr<LinearPlant> ReadDynamics(const YamlValue& file, const Fields& fields) {
  const YamlValue* a = Find(fields, "a");
  const YamlValue* b = Find(fields, "b");
  if (a == nullptr || b == nullptr) {
    return file.Error(
        absl::StrCat("lacks the key ", a == nullptr ? "a" : "b", " of x' = a x + b u"));
  }
  LinearPlant plant;
  WARY_ASSIGN_OR_RETURN(plant.a, ReadMatrix(*a));
  WARY_ASSIGN_OR_RETURN(plant.b, ReadMatrix(*b));
  const Index n = plant.a.rows();
  const Index m = plant.b.cols();
  WARY_RETURN_IF_ERROR(CheckShape(*a, plant.a, n, n));
  if (plant.b.rows() != n || m > kMaxActions) {
    return b->Error(absl::StrFormat(
        "is %d×%d, but must have a row for each state (a has %d) and at most %d columns",
        plant.b.rows(), m, n, kMaxActions));
  }
  if (const YamlValue* terms = Find(fields, "noise_terms")) {
    WARY_ASSIGN_OR_RETURN(const auto items, terms->Items(kMaxNoiseTerms));
    for (const YamlValue& item : items) {
      WARY_ASSIGN_OR_RETURN(plant.noise_terms.emplace_back(), ReadNoiseTerm(item, n, m));
    }
  }
  WARY_ASSIGN_OR_RETURN(plant.additive_covariance, ReadAdditiveCovariance(fields, n));
  return plant;
}

absl::Status ReadSignals(const YamlValue* value, std::vector<Signal>& signals) {
  if (value == nullptr) return absl::OkStatus();
  WARY_ASSIGN_OR_RETURN(const auto items, value->Items(kMaxStates));
  if (items.size() != signals.size()) {
    return value->Error(
        absl::StrFormat("lists %d, but a and b call for %d", items.size(), signals.size()));
  }
  for (std::size_t i = 0; i < items.size(); ++i) {
    WARY_RETURN_IF_ERROR(
        ReadSignal(items[i], {"name", "scale", "min", "max", "max_rate"}, signals[i]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Matrix> ReadCost(const YamlValue* value, Index size, bool definite) {
  if (value == nullptr) return Matrix::Identity(size, size);
  return ReadSymmetric(*value, size, definite);
}

}  // namespace

absl::StatusOr<Plant> ReadPlantFile(const std::string& path) {
  WARY_ASSIGN_OR_RETURN(const YamlValue file, YamlValue::Load(path));
  WARY_ASSIGN_OR_RETURN(
      const Fields fields,
      file.Fields({"a", "b", "noise_terms", "additive_stddev", "additive_covariance", "state_cost",
                   "action_cost", "states", "actions"}));
  WARY_ASSIGN_OR_RETURN(const LinearPlant linear, ReadDynamics(file, fields));
  QuadraticCost cost;
  WARY_ASSIGN_OR_RETURN(cost.state, ReadCost(Find(fields, "state_cost"), linear.a.rows(), false));
  WARY_ASSIGN_OR_RETURN(cost.action, ReadCost(Find(fields, "action_cost"), linear.b.cols(), true));

  Plant plant = FromLinear(linear, cost, /*scale=*/std::nullopt);
  plant.name = path;
  WARY_RETURN_IF_ERROR(ReadSignals(Find(fields, "states"), plant.config.states));
  WARY_RETURN_IF_ERROR(ReadSignals(Find(fields, "actions"), plant.config.actions));
  WARY_ASSIGN_OR_RETURN(plant.config, ResolveFile(path, plant.config));
  return plant;
}

}  // namespace wary::cli
