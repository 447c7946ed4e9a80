#include <iostream>
#include <string>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/exit_code.h"
#include "client/cli/formats/plant_file.h"
#include "client/cli/output/summaries.h"
#include "client/cli/text/text.h"
#include "client/plants/scores.h"
#include "core/base/status_macros.h"

namespace wary::cli {

absl::Status Riccati(const std::string& path, double discount) {
  WARY_ASSIGN_OR_RETURN(const Plant plant, ReadPlantFile(path));
  LinearPlant linear = LinearAfter(plant, 0);
  const QuadraticCost cost = CostOf(plant.config);
  const absl::StatusOr<RiccatiSolution> solution = SolveRiccati(linear, cost, {discount, {}});
  if (absl::IsFailedPrecondition(solution.status())) {
    return UnstableError(std::string(solution.status().message()));
  }
  WARY_RETURN_IF_ERROR(solution.status());

  const Row states = Names(plant.config.states);
  std::cout << FormatMatrix("Gain K, with u = Kx", solution->gain, Names(plant.config.actions),
                            states)
            << '\n'
            << FormatMatrix("Cost to go M, with J = x'Mx", solution->cost_to_go, states, states)
            << '\n';
  if (linear.additive_covariance.isZero(0)) {
    linear.additive_covariance.setIdentity();
    std::cout << "The file gives no additive noise, so these costs are for unit covariance.\n";
  }
  std::cout << FormatComparison(linear, cost, ScoreGain(linear, cost, solution->gain), {});
  return absl::OkStatus();
}

}  // namespace wary::cli
