#include "server/storage/snapshot.h"

#include <google/protobuf/io/coded_stream.h>
#include <zlib.h>

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"
#include "server/storage/format1.h"
#include "server/storage/record_message.h"

namespace wary {
namespace {

constexpr absl::string_view kMagic = "WARY";
constexpr std::size_t kFormatAt = 4;
constexpr std::size_t kChecksumAt = 8;
constexpr std::size_t kPayloadAt = 12;

std::uint32_t Checksum(absl::string_view payload) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(payload.data()), payload.size());
}

std::uint32_t ReadWord(const std::string& bytes, std::size_t at) {
  std::uint32_t word = 0;
  google::protobuf::io::CodedInputStream::ReadLittleEndian32FromArray(
      reinterpret_cast<const std::uint8_t*>(&bytes[at]), &word);
  return word;
}

void WriteWord(std::uint32_t word, std::size_t at, std::string& bytes) {
  google::protobuf::io::CodedOutputStream::WriteLittleEndian32ToArray(
      word, reinterpret_cast<std::uint8_t*>(&bytes[at]));
}

absl::Status Damaged(const std::string& why) {
  return absl::DataLossError("the snapshot is damaged: " + why);
}

// Joins the names of the enclosing parts into a path.
class NamingArchive : public Archive {
 public:
  void Enter(std::string_view name) final { prefixes_.push_back(Path(name) + "/"); }
  void Leave() final { prefixes_.pop_back(); }

 protected:
  std::string Path(std::string_view name) const { return prefixes_.back() + std::string(name); }

 private:
  std::vector<std::string> prefixes_ = {""};
};

class Writer final : public NamingArchive {
 public:
  explicit Writer(v1::Snapshot& snapshot) : snapshot_(snapshot) {}

  void Numbers(std::string_view name, std::span<double> values) override {
    Assign(values, Add(name).mutable_numbers());
  }
  void Integer(std::string_view name, std::int64_t& value, std::int64_t /*min*/,
               std::int64_t /*max*/) override {
    Add(name).set_integer(value);
  }

 private:
  v1::Snapshot::Field& Add(std::string_view name) {
    v1::Snapshot::Field& field = *snapshot_.add_fields();
    field.set_name(Path(name));
    return field;
  }

  v1::Snapshot& snapshot_;
};

// Fields come in the order in which they were written, so a name may repeat.
class Reader final : public NamingArchive {
 public:
  explicit Reader(const v1::Snapshot& snapshot) : snapshot_(snapshot) {}

  void Numbers(std::string_view name, std::span<double> values) override {
    const v1::Snapshot::Field* field = Next(name);
    if (field == nullptr) return;
    if (field->numbers_size() != std::ssize(values)) {
      status_ = Damaged(absl::StrFormat("%s has %d numbers, not %d", field->name(),
                                        field->numbers_size(), values.size()));
      return;
    }
    std::ranges::copy(field->numbers(), values.begin());
  }

  void Integer(std::string_view name, std::int64_t& value, std::int64_t min,
               std::int64_t max) override {
    const v1::Snapshot::Field* field = Next(name);
    if (field == nullptr) return;
    if (!field->has_integer() || field->integer() < min || field->integer() > max) {
      status_ =
          Damaged(absl::StrFormat("%s is not an integer from %d to %d", field->name(), min, max));
      return;
    }
    value = field->integer();
  }

  absl::Status Finish() const {
    if (status_.ok() && next_ < snapshot_.fields_size()) return Damaged("it has fields left over");
    return status_;
  }

 private:
  const v1::Snapshot::Field* Next(std::string_view name) {
    if (!status_.ok()) return nullptr;
    if (next_ < snapshot_.fields_size() && snapshot_.fields(next_).name() == Path(name)) {
      return &snapshot_.fields(next_++);
    }
    status_ = Damaged(absl::StrCat(Path(name), " is missing"));
    return nullptr;
  }

  const v1::Snapshot& snapshot_;
  int next_ = 0;
  absl::Status status_;
};

}  // namespace

std::string Seal(const std::string& payload) {
  std::string bytes(kMagic);
  bytes.resize(kPayloadAt);
  WriteWord(kSnapshotFormat, kFormatAt, bytes);
  WriteWord(Checksum(payload), kChecksumAt, bytes);
  bytes += payload;
  return bytes;
}

absl::Status Unseal(const std::string& bytes, google::protobuf::MessageLite& payload) {
  if (bytes.size() < kPayloadAt || !absl::StartsWith(bytes, kMagic) ||
      ReadWord(bytes, kFormatAt) == 0) {
    return absl::DataLossError("this is not a Wary snapshot, or its header is damaged");
  }
  if (const std::uint32_t format = ReadWord(bytes, kFormatAt); format > kSnapshotFormat) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "the snapshot has format %d, newer than this server's format %d: upgrade the server",
        format, kSnapshotFormat));
  }
  const absl::string_view body = absl::string_view(bytes).substr(kPayloadAt);
  if (Checksum(body) != ReadWord(bytes, kChecksumAt)) return Damaged("its checksum is wrong");
  if (!payload.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    return Damaged("it cannot be parsed");
  }
  return absl::OkStatus();
}

void SaveCache(Controller& controller, v1::Snapshot& snapshot) {
  *snapshot.mutable_config() = ToProto(controller.config());
  snapshot.set_build(BuildTag());
  Writer writer(snapshot);
  controller.Transfer(writer);
}

void SaveRecord(Controller& controller, v1::Snapshot& snapshot) {
  *snapshot.mutable_record() = ToProto(controller.MakeRecord());
}

absl::StatusOr<RestoredController> RestoreController(const v1::Snapshot& snapshot) {
  absl::StatusOr<Config> config = FromProto(snapshot.config());
  if (config.ok()) config = Resolve(*std::move(config));
  if (!config.ok()) {
    return absl::DataLossError(
        absl::StrCat("the snapshot's config is invalid: ", config.status().message()));
  }
  if (snapshot.build() == BuildTag()) {
    WARY_ASSIGN_OR_RETURN(auto controller, Controller::Create(*config, Allocation::kOnDemand));
    Reader reader(snapshot);
    controller->Transfer(reader);
    WARY_RETURN_IF_ERROR(reader.Finish());
    return RestoredController{std::move(controller), /*rebuilt=*/false};
  }
  WARY_ASSIGN_OR_RETURN(Record record, snapshot.has_record()
                                           ? absl::StatusOr<Record>(FromProto(snapshot.record()))
                                           : ReadFormat1(*config, snapshot));
  WARY_ASSIGN_OR_RETURN(auto controller,
                        Controller::Rebuild(*config, std::move(record), Allocation::kOnDemand));
  return RestoredController{std::move(controller), /*rebuilt=*/true};
}

}  // namespace wary
