// Any snapshot, even with a right checksum: it is refused, or its session keeps the rules.

#include "proto/files.h"
#include "server/storage/snapshot.h"
#include "tests/fuzz/fuzz_input.h"

namespace wary {
namespace {

void SpoilField(FuzzInput& input, v1::Snapshot& snapshot) {
  v1::Snapshot::Field& field = *snapshot.mutable_fields(input.Below(snapshot.fields_size()));
  if (field.has_integer()) {
    field.set_integer(input.Rarely() ? input.ConsumeIntegral<std::int64_t>() : input.Below(2048));
  } else if (input.Rarely()) {
    std::ranges::fill(*field.mutable_numbers(), input.Number());
  } else if (field.numbers_size() > 0) {
    field.set_numbers(input.Below(field.numbers_size()), input.Number());
  }
}

// Goes down to some field of the message, and changes or removes it.
void Spoil(FuzzInput& input, google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const auto& fields = *message.GetReflection();
  const Field* field =
      message.GetDescriptor()->field(input.Below(message.GetDescriptor()->field_count()));
  const int size = field->is_repeated() ? fields.FieldSize(message, field) : 1;
  if (input.Rarely() || size == 0) return fields.ClearField(&message, field);
  if (field->is_repeated() && input.Rarely()) return fields.RemoveLast(&message, field);
  const int at = input.Below(size);
  switch (field->cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return Spoil(input, field->is_repeated() ? *fields.MutableRepeatedMessage(&message, field, at)
                                               : *fields.MutableMessage(&message, field));
    case Field::CPPTYPE_DOUBLE:
      return field->is_repeated() ? fields.SetRepeatedDouble(&message, field, at, input.Number())
                                  : fields.SetDouble(&message, field, input.Number());
    case Field::CPPTYPE_INT64:
      return fields.SetInt64(&message, field,
                             input.ConsumeIntegral<std::int64_t>() >> input.Below(64));
    case Field::CPPTYPE_BOOL:
      return fields.SetBool(&message, field, input.ConsumeBool());
    default:
      return;
  }
}

// This build's cache, its record without the cache, or a dump of format 1.
v1::Snapshot Spoiled(FuzzInput& input) {
  const int kind = input.Below(3);
  v1::Snapshot snapshot;
  if (kind == 2) {
    const std::string name = input.Rarely() ? "/rbf-1.wary" : "/linear-1.wary";
    Require(Unseal(ReadFile(WARY_FIXTURES + name, kMaxSnapshotBytes).value(), snapshot).ok(), name);
  } else {
    const auto original = Session::Create(input.SoundConfig()).value();
    input.Exercise(*original, input.Below(14));
    snapshot = original->Save();
  }
  if (kind == 1) snapshot.clear_build();
  for (int edits = input.Below(8); edits > 0; --edits) {
    kind == 1 ? Spoil(input, *snapshot.mutable_record()) : SpoilField(input, snapshot);
  }
  return snapshot;
}

}  // namespace
}  // namespace wary

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using wary::Session;
  wary::FuzzInput input(data, size);
  wary::v1::Snapshot snapshot = wary::Spoiled(input);
  std::string bytes = snapshot.SerializeAsString();
  if (input.Rarely()) bytes += input.ConsumeRandomLengthString(64);
  bytes = wary::Seal(bytes);
  if (input.Rarely()) bytes.replace(input.Below(16), 1, input.ConsumeRandomLengthString(4));

  if (!wary::Unseal(bytes, snapshot).ok()) return 0;
  if (const auto session = Session::Restore(snapshot); session.ok()) input.Exercise(**session, 12);
  return 0;
}
