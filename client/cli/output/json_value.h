// Builds JSON as a protobuf Value, which ToJson() prints.

#ifndef WARY_CLIENT_CLI_OUTPUT_JSON_VALUE_H_
#define WARY_CLIENT_CLI_OUTPUT_JSON_VALUE_H_

#include <google/protobuf/struct.pb.h>

#include <cmath>
#include <string>

namespace wary::cli {

using JsonValue = google::protobuf::Value;

inline JsonValue& Key(JsonValue& object, const std::string& key) {
  return (*object.mutable_struct_value()->mutable_fields())[key];
}

// A list that is there even if nothing is appended.
inline JsonValue& List(JsonValue& object, const std::string& key) {
  JsonValue& list = Key(object, key);
  list.mutable_list_value();
  return list;
}

inline JsonValue& Append(JsonValue& list) { return *list.mutable_list_value()->add_values(); }

// JSON has no infinity or NaN, so those are null.
inline void Set(JsonValue& value, double number) {
  if (std::isfinite(number)) return value.set_number_value(number);
  value.set_null_value(google::protobuf::NULL_VALUE);
}

template <typename Numbers>
void SetList(JsonValue& list, const Numbers& numbers) {
  list.mutable_list_value();
  for (const double number : numbers) Set(Append(list), number);
}

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_JSON_VALUE_H_
