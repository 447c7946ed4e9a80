// Words, numbers and tables for a terminal, in results and in errors alike.

#ifndef WARY_CLIENT_CLI_TEXT_TEXT_H_
#define WARY_CLIENT_CLI_TEXT_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

#include "core/config.h"

namespace wary::cli {

using Row = std::vector<std::string>;

// Left-aligned columns of Printable() cells.
std::string FormatTable(std::vector<Row> rows);

std::string FormatNumber(double value);

// With each control character but the line feed written as \u009b, as in JSON, and each byte that
// is not UTF-8 as \xb0. A terminal can then do nothing with the text but show it.
std::string Printable(const std::string& text);

// A name without its letter case, spaces and underscores. Empty if it is not UTF-8.
std::string Fold(const std::string& name);

// The start of a user's text, in quotes and with control characters escaped.
std::string Quote(const std::string& text);

Row Names(const std::vector<Signal>& signals);

// "cannot be stabilised" for "CONDITION_CANNOT_BE_STABILISED".
std::string EnumWords(std::string_view name, int prefix_words = 1);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_TEXT_TEXT_H_
