#include "client/cli/formats/column_names.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/text/text.h"

namespace wary::cli {
namespace {

constexpr std::size_t kMostNamesShown = 20;

// Without NumPy's leading #, or the apostrophe that keeps a formula as text.
std::string Bare(std::string key) {
  if (key.starts_with('#') || key.starts_with('\'')) key.erase(0, 1);
  return key;
}

std::string WithoutUnit(const std::string& key) {
  const bool unit = key.ends_with(')') || key.ends_with(']');
  return unit ? key.substr(0, key.find_last_of("([")) : key;
}

}  // namespace

std::string Stem(const std::string& name) { return WithoutUnit(Bare(Fold(name))); }

ColumnNames::ColumnNames(std::span<const std::string> names)
    : names_(names.begin(), names.end()), taken_(names.size()) {
  for (const std::string& name : names_) keys_.push_back(Bare(Fold(name)));
}

std::vector<std::size_t> ColumnNames::Fits(const std::string& name) const {
  const std::string key = Bare(Fold(name));
  std::array<std::vector<std::size_t>, 3> ranks;
  for (std::size_t c = 0; c < names_.size(); ++c) {
    if (taken_[c] || keys_[c].empty()) continue;
    if (names_[c] == name) ranks[0].push_back(c);
    if (keys_[c] == key) ranks[1].push_back(c);
    if (WithoutUnit(keys_[c]) == key) ranks[2].push_back(c);
  }
  return !ranks[0].empty() ? ranks[0] : !ranks[1].empty() ? ranks[1] : ranks[2];
}

std::optional<std::size_t> ColumnNames::Take(const std::string& name) {
  const std::vector<std::size_t> fits = Fits(name);
  if (fits.empty()) return std::nullopt;
  taken_[fits[0]] = true;
  claims_.emplace_back(name, fits[0]);
  return fits[0];
}

// Exact names go first, so that T and t can both be.
std::vector<std::string> ColumnNames::TakeSignals(const std::vector<std::string>& signals,
                                                  std::vector<std::size_t>& columns) {
  std::vector<std::string> missing;
  columns.resize(signals.size());
  for (const bool exact : {true, false}) {
    for (std::size_t i = 0; i < signals.size(); ++i) {
      if (exact != (std::ranges::find(names_, signals[i]) != names_.end())) continue;
      const std::optional<std::size_t> column = Take(signals[i]);
      if (!column) missing.push_back(Quote(signals[i]));
      columns[i] = column.value_or(0);
    }
  }
  return missing;
}

std::optional<std::pair<std::size_t, std::string>> ColumnNames::FindRival() const {
  for (const auto& [name, column] : claims_) {
    for (const std::size_t rival : Fits(name)) {
      if (WithoutUnit(keys_[rival]) == keys_[column] && keys_[rival] != keys_[column]) continue;
      return {{rival, absl::StrCat("both ", Quote(names_[rival]), " and ", Quote(names_[column]),
                                   " could be ", Quote(name), "; rename one")}};
    }
    for (const auto& [other, other_column] : claims_) {
      if (other == name || keys_[other_column] != keys_[column]) continue;
      if (names_[column] == name || names_[other_column] == other) continue;
      return {{column, absl::StrCat(Quote(names_[column]), " could be ", Quote(name), " or ",
                                    Quote(other), "; spell them exactly")}};
    }
  }
  return std::nullopt;
}

std::string ListNames(std::span<const std::string> names) {
  Row shown;
  for (const std::string& name : names.first(std::min(names.size(), kMostNamesShown))) {
    shown.push_back(Quote(name));
  }
  const auto is_foreign = [](const std::string& name) {
    return !name.empty() && Fold(name).empty() && name.find_first_not_of(" _") != std::string::npos;
  };
  return absl::StrCat(
      absl::StrJoin(shown, ", "), names.size() > shown.size() ? ", …" : "",
      std::ranges::any_of(names, is_foreign)
          ? "; that is not UTF-8, so give its encoding, as in --encoding=windows-1252"
          : "");
}

}  // namespace wary::cli
