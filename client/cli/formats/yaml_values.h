// The values that plant files and configs share. Failures are as for YamlValue.

#ifndef WARY_CLIENT_CLI_FORMATS_YAML_VALUES_H_
#define WARY_CLIENT_CLI_FORMATS_YAML_VALUES_H_

#include <map>
#include <string>
#include <vector>

#include "client/cli/formats/yaml_file.h"
#include "core/algebra.h"
#include "core/config.h"

namespace wary::cli {

using Fields = std::map<std::string, YamlValue>;

const YamlValue* Find(const Fields& fields, const std::string& key);

// A list of numbers, or one number.
absl::StatusOr<Vector> ReadVector(const YamlValue& value);
// A list of rows. A flat list is a column.
absl::StatusOr<Matrix> ReadMatrix(const YamlValue& value);
absl::Status CheckShape(const YamlValue& value, const Matrix& matrix, Index rows, Index columns);
// A symmetric matrix, its diagonal, or one number for the whole diagonal.
absl::StatusOr<Matrix> ReadSymmetric(const YamlValue& value, Index size, bool definite);

// A name alone, or any of these keys. What is not given stays as it is.
absl::Status ReadSignal(const YamlValue& value, const std::vector<std::string>& keys,
                        Signal& signal);

// Resolve(), with the file named in a failure.
absl::StatusOr<Config> ResolveFile(const std::string& path, const Config& config);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_YAML_VALUES_H_
