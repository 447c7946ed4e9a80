// Asks a server for what a report shows of a session, and writes the page.

#ifndef WARY_CLIENT_CLI_COMMANDS_REPORT_PAGE_H_
#define WARY_CLIENT_CLI_COMMANDS_REPORT_PAGE_H_

#include <deque>
#include <string>

#include "absl/status/status.h"
#include "client/cli/output/history.h"
#include "client/cli/output/html_report.h"
#include "client/client.h"

namespace wary::cli {

// Both take a page that has its title, its source and its session. A part that the server will not
// give is left out, with a note on the page.

// Of steps that were followed live. `client` is null if the session has gone.
absl::Status WriteLiveReport(const std::string& path, Page page, const History& history,
                             const Client* client);

// Of a log that the session has learned. A copy of it from before that watches the rows again.
absl::Status WriteLogReport(const std::string& path, Page page, Config config,
                            const std::deque<PlantStep>& rows, const std::string& snapshot_before,
                            const Client& client);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_COMMANDS_REPORT_PAGE_H_
