#include "client/cli/formats/csv_file.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

constexpr std::size_t kChunk = std::size_t{64} << 10;
constexpr std::size_t kMaxRecordBytes = std::size_t{1} << 20;
constexpr unsigned char kParserOptions = CSV_REPALL_NL | CSV_EMPTY_IS_NULL;
constexpr const char* kStrayQuote =
    "a quote is out of place or never closed; inside a quoted cell, write it twice";

absl::Status CannotRead(const std::string& path, const std::string& cause) {
  return absl::InvalidArgumentError(absl::StrCat("cannot read ", path, ": ", cause));
}

}  // namespace

CsvFile::CsvFile(std::string path, char separator) : path_(std::move(path)), separator_(separator) {
  csv_init(&parser_, kParserOptions);
  csv_set_delim(&parser_, separator);
}

CsvFile::~CsvFile() {
  csv_free(&parser_);
  if (decoder_ != nullptr) iconv_close(decoder_);
}

absl::StatusOr<std::unique_ptr<CsvFile>> CsvFile::Open(const std::string& path, char separator,
                                                       const std::string& encoding) {
  std::unique_ptr<CsvFile> csv(new CsvFile(path, separator));
  std::error_code error;
  if (std::filesystem::is_other(path, error)) {
    return CannotRead(path, "a log is read more than once, so it must be a file, not a pipe");
  }
  csv->size_ = std::filesystem::file_size(path, error);
  if (error) return CannotRead(path, error.message());
  csv->file_.open(path, std::ios::binary);
  if (!csv->file_) return CannotRead(path, std::generic_category().message(errno));
  if (!encoding.empty()) WARY_RETURN_IF_ERROR(csv->SetEncoding(encoding));
  return csv;
}

absl::Status CsvFile::SetEncoding(const std::string& encoding) {
  iconv_t decoder = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(decoder) == -1) {
    return CannotRead(path_, Quote(encoding) + " is not an encoding that `iconv --list` knows");
  }
  decoder_ = decoder;
  encoding_ = encoding;
  return absl::OkStatus();
}

void CsvFile::EndHeader() {
  empty_rows_ = 0;
  csv_set_opts(&parser_, kParserOptions | CSV_STRICT | CSV_STRICT_FINI);
}

double CsvFile::share_read() const {
  return static_cast<double>(read_) / static_cast<double>(std::max<std::uintmax_t>(size_, 1));
}

absl::Status CsvFile::Error(const std::string& message) const {
  return absl::InvalidArgumentError(absl::StrCat(path_, ": line ", record_line_, ": ", message));
}

absl::Status CsvFile::Error(std::size_t column, const std::string& message) const {
  return absl::InvalidArgumentError(
      absl::StrCat(path_, ": line ", record_line_, ", column ", column + 1, ": ", message));
}

// Reads no further than the size at opening, so a log that is still being written has an end.
absl::Status CsvFile::Refill() {
  const std::size_t kept = raw_.size();
  const std::size_t wanted = std::min<std::uintmax_t>(kChunk, size_ - read_);
  raw_.resize(kept + wanted);
  if (!file_.read(raw_.data() + kept, static_cast<std::streamsize>(wanted))) {
    return CannotRead(path_, "it failed or shrank while being read");
  }
  const bool first = read_ == 0;
  if (first && decoder_ == nullptr &&
      (raw_.starts_with("\xFF\xFE") || raw_.starts_with("\xFE\xFF"))) {
    WARY_RETURN_IF_ERROR(SetEncoding("UTF-16"));
  }
  read_ += wanted;
  WARY_RETURN_IF_ERROR(Decode());
  position_ = first && text_.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  if (separator_ == ' ') std::ranges::replace(text_, '\t', ' ');
  return absl::OkStatus();
}

absl::Status CsvFile::Decode() {
  if (decoder_ == nullptr) {
    text_.swap(raw_);
    raw_.clear();
    return absl::OkStatus();
  }
  text_.resize(4 * raw_.size());
  char* in = raw_.data();
  char* out = text_.data();
  std::size_t in_left = raw_.size();
  std::size_t out_left = text_.size();
  iconv(decoder_, &in, &in_left, &out, &out_left);
  // Only a character that the chunk's end has cut in two may be left over.
  if (in_left > (read_ < size_ ? 3 : 0)) return CannotRead(path_, "it is not valid " + encoding_);
  text_.resize(text_.size() - out_left);
  raw_.erase(0, raw_.size() - in_left);
  return absl::OkStatus();
}

// Feeds the parser a line at a time, so that it stops after each record.
absl::Status CsvFile::ReadRecord() {
  const auto on_cell = [](void* text, std::size_t size, void* self) {
    CsvFile& csv = *static_cast<CsvFile*>(self);
    if (text == nullptr && csv.separator_ == ' ') return;
    if (csv.count_ == csv.cells_.size()) csv.cells_.emplace_back();
    const auto cell = absl::StripAsciiWhitespace({static_cast<const char*>(text), size});
    csv.cells_[csv.count_++].assign(cell.data(), cell.size());
  };
  const auto on_end = [](int /*terminator*/, void* self) {
    static_cast<CsvFile*>(self)->complete_ = true;
  };
  count_ = 0;
  complete_ = false;
  record_line_ = line_;
  for (std::size_t bytes = 0; !complete_;) {
    if (position_ == text_.size()) {
      if (read_ < size_) {
        WARY_RETURN_IF_ERROR(Refill());
        continue;
      }
      return csv_fini(&parser_, on_cell, on_end, this) == 0 ? absl::OkStatus()
                                                            : Error(count_, kStrayQuote);
    }
    const char* const begin = text_.data() + position_;
    const char* const last = std::find_if(begin, &std::as_const(text_).back(),
                                          [](char byte) { return byte == '\n' || byte == '\r'; });
    const std::size_t size = last - begin + 1;
    if (*last == '\r' || (*last == '\n' && !(after_return_ && size == 1))) ++line_;
    after_return_ = *last == '\r';
    position_ += size;
    bytes += size;
    if (csv_parse(&parser_, begin, size, on_cell, on_end, this) != size) {
      return Error(count_, kStrayQuote);
    }
    if (bytes > kMaxRecordBytes) {
      return Error(count_, "the row is longer than the limit of 1 MiB; is a quote never closed?");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CsvFile::Next() {
  for (std::int64_t empty = 0;; empty += count_ > 1 ? 1 : 0) {
    WARY_RETURN_IF_ERROR(ReadRecord());
    if (!complete_) return false;
    if (std::ranges::all_of(cells(), &std::string::empty)) continue;
    if (separator_ == ' ') count_ = JoinPhrases({cells_.data(), count_});
    empty_rows_ += empty;
    return true;
  }
}

}  // namespace wary::cli
