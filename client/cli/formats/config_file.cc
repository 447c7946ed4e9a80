#include "client/cli/formats/config_file.h"

#include <tuple>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/formats/yaml_values.h"
#include "client/cli/text/text.h"
#include "client/plants/plant.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

template <typename Message>
Row KeysOf() {
  Row keys;
  for (int i = 0; i < Message::descriptor()->field_count(); ++i) {
    keys.emplace_back(Message::descriptor()->field(i)->name());
  }
  return keys;
}

template <typename Integer>
absl::Status ReadWhole(const YamlValue* value, Integer& number) {
  if (value == nullptr) return absl::OkStatus();
  WARY_ASSIGN_OR_RETURN(const std::string text, value->Text());
  if (absl::SimpleAtoi(absl::StripSuffix(text, ".0"), &number)) return absl::OkStatus();
  return value->Error(absl::StrCat("is ", Quote(text), ", but must be a whole number from 0 up"));
}

absl::Status ReadEach(const std::vector<YamlValue>& items, std::vector<Signal>& signals) {
  for (const YamlValue& item : items) {
    WARY_RETURN_IF_ERROR(ReadSignal(item, KeysOf<v1::Signal>(), signals.emplace_back()));
  }
  return absl::OkStatus();
}

absl::Status ReadSignals(const YamlValue& file, const Fields& fields, const std::string& key,
                         std::vector<Signal>& signals) {
  const YamlValue* list = Find(fields, key);
  if (list == nullptr) return file.Error("lacks the key " + key);
  WARY_ASSIGN_OR_RETURN(const auto items, list->Items(kMaxStates));
  if (items.empty()) return list->Error("is an empty list, but must hold signals");
  return ReadEach(items, signals);
}

absl::Status ReadDisturbances(const YamlValue* list, std::vector<Signal>& signals) {
  if (list == nullptr) return absl::OkStatus();
  WARY_ASSIGN_OR_RETURN(const auto items, list->Items(kMaxDisturbances));
  return ReadEach(items, signals);
}

absl::Status ReadMatrices(const Fields& fields, Config& config) {
  const Index n = std::ssize(config.states);
  const Index m = std::ssize(config.actions);
  for (const auto& [key, values, rows, columns] :
       {std::tuple{"state_cost", &config.state_cost, n, n},
        {"action_cost", &config.action_cost, m, m},
        {"initial_gain", &config.initial_gain, m, n},
        {"initial_state_matrix", &config.initial_state_matrix, n, n},
        {"initial_action_matrix", &config.initial_action_matrix, n, m},
        {"fallback_gain", &config.fallback_gain, m, n}}) {
    const YamlValue* value = Find(fields, key);
    if (value == nullptr) continue;
    // The API's own form is flat, row by row, and empty where there is no matrix.
    if (const auto flat = value->Items(rows * columns);
        flat.ok() &&
        (flat->empty() || (std::ssize(*flat) == rows * columns && !flat->front().is_list()))) {
      for (const YamlValue& item : *flat) {
        WARY_ASSIGN_OR_RETURN(values->emplace_back(), item.Number());
      }
      continue;
    }
    WARY_ASSIGN_OR_RETURN(const Matrix matrix, absl::EndsWith(key, "_cost")
                                                   ? ReadSymmetric(*value, rows, false)
                                                   : ReadMatrix(*value));
    WARY_RETURN_IF_ERROR(CheckShape(*value, matrix, rows, columns));
    *values = Flatten(matrix);
  }
  return absl::OkStatus();
}

// Takes "cautious" as well as "METHOD_CAUTIOUS".
absl::Status ReadChoice(const YamlValue& value, const google::protobuf::FieldDescriptor& field,
                        v1::SessionConfig& message) {
  WARY_ASSIGN_OR_RETURN(const std::string text, value.Text());
  Row words;
  for (int i = 0; i < field.enum_type()->value_count(); ++i) {
    const auto* choice = field.enum_type()->value(i);
    const std::string word = EnumWords(choice->name());
    if (absl::EqualsIgnoreCase(text, word) || absl::EqualsIgnoreCase(text, choice->name())) {
      v1::SessionConfig::GetReflection()->SetEnum(&message, &field, choice);
      return absl::OkStatus();
    }
    if (i > 0) words.push_back(word);
  }
  return value.Error(
      absl::StrCat("is ", Quote(text), ", but must be one of ", absl::StrJoin(words, ", ")));
}

}  // namespace

absl::StatusOr<v1::SessionConfig> ReadConfigFile(const std::string& path) {
  WARY_ASSIGN_OR_RETURN(const YamlValue file, YamlValue::Load(path));
  WARY_ASSIGN_OR_RETURN(const Fields fields, file.Fields(KeysOf<v1::SessionConfig>()));
  Config config;
  WARY_RETURN_IF_ERROR(ReadSignals(file, fields, "states", config.states));
  WARY_RETURN_IF_ERROR(ReadSignals(file, fields, "actions", config.actions));
  WARY_RETURN_IF_ERROR(ReadDisturbances(Find(fields, "disturbances"), config.disturbances));
  WARY_RETURN_IF_ERROR(ReadWhole(Find(fields, "seed"), config.seed));
  WARY_RETURN_IF_ERROR(ReadWhole(Find(fields, "delay_steps"), config.delay_steps));
  for (const auto& [key, number] : {std::pair{"discount", &config.discount},
                                    {"period_seconds", &config.period_seconds},
                                    {"risk", &config.risk}}) {
    if (const YamlValue* given = Find(fields, key)) {
      WARY_ASSIGN_OR_RETURN(*number, given->Number());
    }
  }
  WARY_RETURN_IF_ERROR(ReadMatrices(fields, config));

  v1::SessionConfig message = ToProto(config);
  for (const auto& [key, value] : fields) {
    const auto& field = *v1::SessionConfig::descriptor()->FindFieldByName(key);
    if (field.enum_type() != nullptr) WARY_RETURN_IF_ERROR(ReadChoice(value, field, message));
  }
  WARY_ASSIGN_OR_RETURN(config, FromProto(message));
  WARY_RETURN_IF_ERROR(ResolveFile(path, config).status());
  return message;
}

}  // namespace wary::cli
