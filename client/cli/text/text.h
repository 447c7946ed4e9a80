// Words, numbers and tables for a terminal, in results and in errors alike.

#ifndef WARY_CLIENT_CLI_TEXT_TEXT_H_
#define WARY_CLIENT_CLI_TEXT_TEXT_H_

#include <string>
#include <vector>

#include "core/config.h"

namespace wary::cli {

using Row = std::vector<std::string>;

// Left-aligned columns.
std::string FormatTable(const std::vector<Row>& rows);

std::string FormatNumber(double value);

// The start of a user's text, in quotes and with control characters escaped.
std::string Quote(const std::string& text);

Row Names(const std::vector<Signal>& signals);

// "cannot be stabilised" for "CONDITION_CANNOT_BE_STABILISED".
std::string EnumWords(const std::string& name);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_TEXT_TEXT_H_
