// Strict reading of a YAML or JSON file. Every failure is INVALID_ARGUMENT, and names the file, the
// line and the key.

#ifndef WARY_CLIENT_CLI_FORMATS_YAML_FILE_H_
#define WARY_CLIENT_CLI_FORMATS_YAML_FILE_H_

#include <yaml-cpp/yaml.h>

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace wary::cli {

class YamlValue {
 public:
  static absl::StatusOr<YamlValue> Load(const std::string& path);

  // Assigning to a YAML::Node would overwrite the document.
  YamlValue(const YamlValue&) = default;
  YamlValue& operator=(const YamlValue&) = delete;

  bool is_list() const;

  // Keys match in any letter case. An unknown or repeated key is an error.
  absl::StatusOr<std::map<std::string, YamlValue>> Fields(
      const std::vector<std::string>& keys) const;
  absl::StatusOr<std::vector<YamlValue>> Items(std::size_t max_items) const;
  absl::StatusOr<double> Number() const;     // Finite.
  absl::StatusOr<std::string> Text() const;  // Without surrounding spaces.

  // `complaint` continues a sentence that starts with this value's name.
  absl::Status Error(const std::string& complaint) const;

 private:
  YamlValue(const YAML::Node& node, std::string path, std::string name, int line);
  std::string Describe() const;

  YAML::Node node_;
  std::string path_;
  std::string name_;  // As in noise_terms[1].b. Empty for the whole file.
  int line_;          // From 0.
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_YAML_FILE_H_
