#include "core/api/answer.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace wary {

Answer BlankAnswer(const Problem& problem) {
  const Index n = problem.states();
  const Index m = problem.actions();
  Answer answer;
  answer.action = answer.action_stddev = std::vector<double>(m);
  answer.predicted_state = answer.predicted_lower = answer.predicted_upper = answer.noise_stddev =
      answer.model_stddev = answer.costate = answer.limit_risk = std::vector<double>(n);
  answer.action_covariance.resize(m * m);
  answer.noise_covariance = answer.model_covariance = std::vector<double>(n * n);
  return answer;
}

void FillAnswer(const Decision& decision, const Prediction& prediction,
                const Calibration& calibration, const Problem& problem, const Units& units,
                Answer& answer) {
  const Axes& states = units.states;
  const Index n = problem.states();
  for (Index j = 0; j < problem.actions(); ++j) {
    answer.action_stddev[j] = units.actions.SpreadToUser(j, std::sqrt(decision.covariance(j, j)));
  }
  units.actions.CovarianceToUser(decision.covariance, answer.action_covariance);
  states.CovarianceToUser(prediction.noise_covariance, answer.noise_covariance);

  for (Index i = 0; i < n; ++i) {
    const double noise = prediction.noise_covariance(i, i);
    const double ignorance = prediction.model_variance(i);
    answer.costate[i] = states.SpreadToUser(
        i, units.cost_unit * (decision.costate(i) / (states.scale(i) * states.scale(i))));
    answer.noise_stddev[i] = states.SpreadToUser(i, std::sqrt(noise));
    answer.model_stddev[i] = states.SpreadToUser(i, std::sqrt(ignorance));
    const double stddev = std::min(answer.model_stddev[i], 1e150);
    answer.model_covariance[i * (n + 1)] = stddev * stddev;

    // A periodic state's interval stays around its prediction, so it may pass the range's ends.
    const double mean = problem.InRange(i, prediction.mean(i));
    const double deviation = std::sqrt(noise + ignorance);
    answer.predicted_state[i] = states.ToUser(i, mean);
    answer.predicted_lower[i] = states.ToUser(i, mean + calibration.lower(i) * deviation);
    answer.predicted_upper[i] = states.ToUser(i, mean + calibration.upper(i) * deviation);
  }
}

void TransferAnswer(Archive& archive, Answer& answer) {
  archive.Enter("answer");
  archive.Array("action", answer.action);
  archive.Array("action_stddev", answer.action_stddev);
  archive.Array("predicted_state", answer.predicted_state);
  archive.Array("predicted_lower", answer.predicted_lower);
  archive.Array("predicted_upper", answer.predicted_upper);
  archive.Array("noise_stddev", answer.noise_stddev);
  archive.Array("model_stddev", answer.model_stddev);
  archive.Array("costate", answer.costate);
  archive.Array("limit_risk", answer.limit_risk);
  archive.Array("action_covariance", answer.action_covariance);
  archive.Array("noise_covariance", answer.noise_covariance);
  archive.Array("model_covariance", answer.model_covariance);
  archive.Count("condition", answer.condition, Condition::kLimitAtRisk);
  archive.Count("data_fault", answer.data_fault, DataFault::kImpossibleAction);
  archive.Count("fallback", answer.fallback, true);
  archive.Leave();
}

}  // namespace wary
