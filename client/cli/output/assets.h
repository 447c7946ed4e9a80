// The files of this folder that are built into the program, and the plotting library.

#ifndef WARY_CLIENT_CLI_OUTPUT_ASSETS_H_
#define WARY_CLIENT_CLI_OUTPUT_ASSETS_H_

namespace wary::cli {

extern const char* const kReportPage;
extern const char* const kReportCharts;
extern const char* const kReportSections;
extern const char* const kChartLibrary;
extern const char* const kPolicyHeader;

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_ASSETS_H_
