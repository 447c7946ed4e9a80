// Any snapshot, even with a right checksum: it is refused, or its session keeps the rules.

#include "server/storage/snapshot.h"
#include "tests/fuzz/fuzz_input.h"

namespace wary {
namespace {

void Spoil(FuzzInput& input, v1::Snapshot& snapshot) {
  v1::Snapshot::Field& field = *snapshot.mutable_fields(input.Below(snapshot.fields_size()));
  if (field.has_integer()) {
    field.set_integer(input.Rarely() ? input.ConsumeIntegral<std::int64_t>() : input.Below(2048));
  } else if (input.Rarely()) {
    std::ranges::fill(*field.mutable_numbers(), input.Number());
  } else if (field.numbers_size() > 0) {
    field.set_numbers(input.Below(field.numbers_size()), input.Number());
  }
}

}  // namespace
}  // namespace wary

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using wary::Session;
  wary::FuzzInput input(data, size);
  const auto original = Session::Create(input.SoundConfig()).value();
  input.Exercise(*original, input.Below(6));
  wary::v1::Snapshot snapshot = original->Save();
  for (int edits = input.Below(8); edits > 0; --edits) wary::Spoil(input, snapshot);
  std::string bytes = snapshot.SerializeAsString();
  if (input.Rarely()) bytes += input.ConsumeRandomLengthString(64);
  bytes = wary::Seal(bytes);
  if (input.Rarely()) bytes.replace(input.Below(16), 1, input.ConsumeRandomLengthString(4));

  if (!wary::Unseal(bytes, snapshot).ok()) return 0;
  if (const auto session = Session::Restore(snapshot); session.ok()) input.Exercise(**session, 12);
  return 0;
}
