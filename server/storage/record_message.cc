#include "server/storage/record_message.h"

#include <google/protobuf/message.h>
#include <google/protobuf/reflection.h>

#include <optional>
#include <string>
#include <vector>

#include "core/base/record_schema.h"

namespace wary {
namespace {

using google::protobuf::Message;

// The schema and the message use the same names, so one visitor each way does every field.
auto FieldNamed(const Message& message, const char* name) {
  return message.GetDescriptor()->FindFieldByName(name);
}

struct MessageWriter {
  void Array(const char* name, const Record::Numbers& values, RecordShape /*shape*/) const {
    to->GetMutableRepeatedFieldRef<double>(message, FieldNamed(*message, name)).CopyFrom(values);
  }
  void Value(const char* name, double value) const {
    to->SetDouble(message, FieldNamed(*message, name), value);
  }
  void Value(const char* name, std::int64_t value) const {
    to->SetInt64(message, FieldNamed(*message, name), value);
  }
  void Value(const char* name, bool value) const {
    to->SetBool(message, FieldNamed(*message, name), value);
  }
  void Value(const char* name, const std::string& value) const {
    to->SetString(message, FieldNamed(*message, name), value);
  }
  void Part(const char* name, auto& part) const {
    Write(part, to->MutableMessage(message, FieldNamed(*message, name)));
  }
  template <typename T>
  void Part(const char* name, std::optional<T>& part) const {
    if (part) Part(name, *part);
  }
  template <typename T>
  void Part(const char* name, std::vector<T>& parts) const {
    for (T& part : parts) Write(part, to->AddMessage(message, FieldNamed(*message, name)));
  }

  static void Write(auto& part, Message* target) {
    const MessageWriter writer{target, target->GetReflection()};
    VisitFields(writer, part);
  }

  Message* message;
  const google::protobuf::Reflection* to;
};

struct MessageReader {
  void Array(const char* name, Record::Numbers& values, RecordShape /*shape*/) const {
    const auto stored = from->GetRepeatedFieldRef<double>(*message, FieldNamed(*message, name));
    values.resize(stored.size());
    for (int i = 0; i < stored.size(); ++i) values[i] = stored.Get(i);
  }
  void Value(const char* name, double& value) const {
    value = from->GetDouble(*message, FieldNamed(*message, name));
  }
  void Value(const char* name, std::int64_t& value) const {
    value = from->GetInt64(*message, FieldNamed(*message, name));
  }
  void Value(const char* name, bool& value) const {
    value = from->GetBool(*message, FieldNamed(*message, name));
  }
  void Value(const char* name, std::string& value) const {
    value = from->GetString(*message, FieldNamed(*message, name));
  }
  void Part(const char* name, auto& part) const {
    Read(from->GetMessage(*message, FieldNamed(*message, name)), part);
  }
  template <typename T>
  void Part(const char* name, std::optional<T>& part) const {
    if (from->HasField(*message, FieldNamed(*message, name))) Part(name, part.emplace(T{}));
  }
  template <typename T>
  void Part(const char* name, std::vector<T>& parts) const {
    const auto field = FieldNamed(*message, name);
    for (int i = 0; i < from->FieldSize(*message, field); ++i) {
      Read(from->GetRepeatedMessage(*message, field, i), parts.emplace_back());
    }
  }

  static void Read(const Message& source, auto& part) {
    const MessageReader reader{&source, source.GetReflection()};
    VisitFields(reader, part);
  }

  const Message* message;
  const google::protobuf::Reflection* from;
};

}  // namespace

v1::Record ToProto(Record record) {
  v1::Record message;
  MessageWriter::Write(record, &message);
  return message;
}

Record FromProto(const v1::Record& message) {
  Record record;
  MessageReader::Read(message, record);
  return record;
}

}  // namespace wary
