#include "client/cli/formats/yaml_values.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"
#include "core/riccati.h"

namespace wary::cli {

const YamlValue* Find(const Fields& fields, const std::string& key) {
  const auto found = fields.find(key);
  return found == fields.end() ? nullptr : &found->second;
}

absl::StatusOr<Vector> ReadVector(const YamlValue& value) {
  if (!value.is_list()) {
    WARY_ASSIGN_OR_RETURN(const double number, value.Number());
    return Vector{{number}};
  }
  WARY_ASSIGN_OR_RETURN(const auto items, value.Items(kMaxStates));
  if (items.empty()) return value.Error("is an empty list, but must hold numbers");
  Vector numbers(items.size());
  for (Index i = 0; i < numbers.size(); ++i) {
    WARY_ASSIGN_OR_RETURN(numbers(i), items[i].Number());
  }
  return numbers;
}

absl::StatusOr<Matrix> ReadMatrix(const YamlValue& value) {
  const absl::StatusOr<std::vector<YamlValue>> rows = value.Items(kMaxStates);
  if (!rows.ok() || rows->empty() || !rows->front().is_list()) {
    WARY_ASSIGN_OR_RETURN(const Vector column, ReadVector(value));
    return Matrix(column);
  }
  Matrix matrix;
  for (Index i = 0; i < std::ssize(*rows); ++i) {
    WARY_ASSIGN_OR_RETURN(const Vector row, ReadVector((*rows)[i]));
    if (i == 0) matrix.resize(std::ssize(*rows), row.size());
    if (row.size() != matrix.cols()) {
      return (*rows)[i].Error(absl::StrFormat("has length %d, but the first row has length %d",
                                              row.size(), matrix.cols()));
    }
    matrix.row(i) = row;
  }
  return matrix;
}

absl::Status CheckShape(const YamlValue& value, const Matrix& matrix, Index rows, Index columns) {
  if (matrix.rows() == rows && matrix.cols() == columns) return absl::OkStatus();
  return value.Error(absl::StrFormat("is %d×%d, but must be %d×%d, as a list of rows",
                                     matrix.rows(), matrix.cols(), rows, columns));
}

absl::StatusOr<Matrix> ReadSymmetric(const YamlValue& value, Index size, bool definite) {
  WARY_ASSIGN_OR_RETURN(Matrix matrix, ReadMatrix(value));
  if (!value.is_list()) matrix = Vector::Constant(size, matrix(0, 0)).eval();
  if (matrix.rows() == size && matrix.cols() == 1) matrix = Matrix(matrix.asDiagonal());
  WARY_RETURN_IF_ERROR(CheckShape(value, matrix, size, size));
  if (!IsPositive(matrix, definite)) {
    return value.Error(
        absl::StrCat("must be symmetric and positive ", definite ? "definite" : "semidefinite"));
  }
  return matrix;
}

absl::Status ReadSignal(const YamlValue& value, const std::vector<std::string>& keys,
                        Signal& signal) {
  // A colon shows a key that lacks the space after it.
  if (const auto name = value.Text(); name.ok() && name->find(':') == std::string::npos) {
    signal.name = *name;
    return absl::OkStatus();
  }
  WARY_ASSIGN_OR_RETURN(const Fields fields, value.Fields(keys));
  if (const YamlValue* name = Find(fields, "name")) {
    WARY_ASSIGN_OR_RETURN(signal.name, name->Text());
  }
  if (const YamlValue* periodic = Find(fields, "periodic")) {
    WARY_ASSIGN_OR_RETURN(const std::string text, periodic->Text());
    if (!absl::SimpleAtob(text, &signal.periodic)) {
      return periodic->Error(absl::StrCat("is ", Quote(text), ", but must be true or false"));
    }
  }
  for (const auto& [key, number] : {std::pair{"scale", &signal.scale},
                                    {"min", &signal.min},
                                    {"max", &signal.max},
                                    {"weight", &signal.weight},
                                    {"target", &signal.target},
                                    {"max_rate", &signal.max_rate},
                                    {"move_weight", &signal.move_weight},
                                    {"limit_min", &signal.limit_min},
                                    {"limit_max", &signal.limit_max},
                                    {"band_min", &signal.band_min},
                                    {"band_max", &signal.band_max},
                                    {"price", &signal.price}}) {
    if (const YamlValue* given = Find(fields, key)) {
      WARY_ASSIGN_OR_RETURN(*number, given->Number());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Config> ResolveFile(const std::string& path, const Config& config) {
  absl::StatusOr<Config> resolved = Resolve(config);
  if (resolved.ok()) return resolved;
  return absl::InvalidArgumentError(absl::StrCat(path, ": ", resolved.status().message()));
}

}  // namespace wary::cli
