// Matches the names that are sought with those that a log has.

#ifndef WARY_CLIENT_CLI_FORMATS_COLUMN_NAMES_H_
#define WARY_CLIENT_CLI_FORMATS_COLUMN_NAMES_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace wary::cli {

// The name's Fold(), without a unit in brackets at its end.
std::string Stem(const std::string& name);

// A name fits exactly, or else when folded, or else without its unit. Each column is taken once.
class ColumnNames {
 public:
  explicit ColumnNames(std::span<const std::string> names);

  std::optional<std::size_t> Take(const std::string& name);

  // Returns the signals that have no column, quoted.
  std::vector<std::string> TakeSignals(const std::vector<std::string>& signals,
                                       std::vector<std::size_t>& columns);

  // A column that would have done as well as one that was taken, and the complaint.
  std::optional<std::pair<std::size_t, std::string>> FindRival() const;

 private:
  // The columns not yet taken that fit the name best.
  std::vector<std::size_t> Fits(const std::string& name) const;

  std::vector<std::string> names_, keys_;
  std::vector<bool> taken_;
  std::vector<std::pair<std::string, std::size_t>> claims_;
};

// The first few, quoted and with commas.
std::string ListNames(std::span<const std::string> names);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_COLUMN_NAMES_H_
