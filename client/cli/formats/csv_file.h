// The records of a CSV file, one at a time, in constant memory.

#ifndef WARY_CLIENT_CLI_FORMATS_CSV_FILE_H_
#define WARY_CLIENT_CLI_FORMATS_CSV_FILE_H_

#include <csv.h>
#include <iconv.h>

#include <cstdint>
#include <fstream>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace wary::cli {

// Every failure is INVALID_ARGUMENT.
class CsvFile {
 public:
  // A space as the separator stands for any run of spaces and tabs. The encoding is iconv's name
  // for it. Empty: UTF-8, or UTF-16 with a byte order mark.
  static absl::StatusOr<std::unique_ptr<CsvFile>> Open(const std::string& path, char separator,
                                                       const std::string& encoding);
  CsvFile(const CsvFile&) = delete;
  CsvFile& operator=(const CsvFile&) = delete;
  ~CsvFile();

  // From now on a stray quote is an error. It could otherwise swallow the rows after it.
  void EndHeader();

  // Moves to the next record that has any text. False at the end of the file.
  absl::StatusOr<bool> Next();

  // Without surrounding white space.
  std::span<const std::string> cells() const { return {cells_.data(), count_}; }
  std::int64_t line() const { return record_line_; }  // From 1.
  double share_read() const;
  // Rows of bare separators between the header and this record.
  std::int64_t empty_rows() const { return empty_rows_; }

  // These name the file and the record's line. Columns count from 0 here, and from 1 in the text.
  absl::Status Error(const std::string& message) const;
  absl::Status Error(std::size_t column, const std::string& message) const;

 private:
  CsvFile(std::string path, char separator);
  absl::Status SetEncoding(const std::string& encoding);
  absl::Status Decode();
  absl::Status Refill();
  absl::Status ReadRecord();

  std::string path_;
  std::ifstream file_;
  std::uintmax_t size_ = 0;
  std::uintmax_t read_ = 0;
  char separator_;
  std::string encoding_;
  iconv_t decoder_ = nullptr;
  std::string raw_;  // Read, and not yet decoded.
  std::string text_;
  std::size_t position_ = 0;
  bool after_return_ = false;

  csv_parser parser_{};
  std::vector<std::string> cells_;
  std::size_t count_ = 0;
  bool complete_ = false;
  std::int64_t line_ = 1;
  std::int64_t record_line_ = 1;
  std::int64_t empty_rows_ = 0;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_CSV_FILE_H_
