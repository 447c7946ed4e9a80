#include "proto/convert.h"

#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"

namespace wary {
namespace {

// The wire's enums list the core's values in the same order, after UNSPECIFIED.
template <typename Wire, typename Core>
constexpr Wire EnumToProto(Core value) {
  return static_cast<Wire>(static_cast<int>(value) + 1);
}
static_assert(EnumToProto<v1::Method>(Method::kConventional) == v1::Method_MAX);
static_assert(EnumToProto<v1::Approximator>(Approximator::kRbf) == v1::Approximator_MAX);
static_assert(EnumToProto<v1::Mode>(Mode::kFrozen) == v1::Mode_MAX);
static_assert(EnumToProto<v1::Condition>(Condition::kLimitAtRisk) == v1::Condition_MAX);
static_assert(EnumToProto<v1::ModelKind>(ModelKind::kRbfMemory) == v1::ModelKind_MAX);
static_assert(EnumToProto<v1::PolicyKind>(PolicyKind::kStepTest) == v1::PolicyKind_MAX);
static_assert(static_cast<int>(DataFault::kImpossibleAction) == v1::DataFault_MAX);

template <typename Core>
absl::StatusOr<std::optional<Core>> EnumFromProto(const char* field, int value, int max) {
  if (value < 0 || value > max) {
    return absl::InvalidArgumentError(
        absl::StrCat(field, " is ", value, ", but it must be a known value, from 0 to ", max));
  }
  return value == 0 ? std::nullopt : std::optional(static_cast<Core>(value - 1));
}

template <typename Core>
Core KnownOr(int value, int max, Core otherwise) {
  return value >= 1 && value <= max ? static_cast<Core>(value - 1) : otherwise;
}

std::vector<double> Copy(const google::protobuf::RepeatedField<double>& values) {
  return {values.begin(), values.end()};
}

// The fields that a Signal and a SignalChange share.
template <typename Core, typename Message>
Core SharedSignalFields(const Message& message) {
  Core signal;
  signal.name = message.name();
  if (message.has_min()) signal.min = message.min();
  if (message.has_max()) signal.max = message.max();
  if (message.has_weight()) signal.weight = message.weight();
  if (message.has_target()) signal.target = message.target();
  if (message.has_max_rate()) signal.max_rate = message.max_rate();
  if (message.has_move_weight()) signal.move_weight = message.move_weight();
  if (message.has_limit_min()) signal.limit_min = message.limit_min();
  if (message.has_limit_max()) signal.limit_max = message.limit_max();
  if (message.has_band_min()) signal.band_min = message.band_min();
  if (message.has_band_max()) signal.band_max = message.band_max();
  if (message.has_price()) signal.price = message.price();
  return signal;
}

std::vector<Signal> SignalsFromProto(
    const google::protobuf::RepeatedPtrField<v1::Signal>& messages) {
  std::vector<Signal> signals;
  for (const v1::Signal& message : messages) {
    Signal& signal = signals.emplace_back(SharedSignalFields<Signal>(message));
    if (message.has_scale()) signal.scale = message.scale();
    signal.periodic = message.periodic();
  }
  return signals;
}

void Fill(const Signal& signal, v1::Signal& message) {
  message.set_name(signal.name);
  if (signal.scale) message.set_scale(*signal.scale);
  if (signal.min) message.set_min(*signal.min);
  if (signal.max) message.set_max(*signal.max);
  if (signal.weight) message.set_weight(*signal.weight);
  if (signal.target) message.set_target(*signal.target);
  if (signal.max_rate) message.set_max_rate(*signal.max_rate);
  if (signal.move_weight) message.set_move_weight(*signal.move_weight);
  if (signal.limit_min) message.set_limit_min(*signal.limit_min);
  if (signal.limit_max) message.set_limit_max(*signal.limit_max);
  if (signal.band_min) message.set_band_min(*signal.band_min);
  if (signal.band_max) message.set_band_max(*signal.band_max);
  if (signal.price) message.set_price(*signal.price);
  message.set_periodic(signal.periodic);
}

void Fill(const AffineMap& map, v1::AffineMap& message) {
  Assign(map.state_matrix, message.mutable_state_matrix());
  Assign(map.action_matrix, message.mutable_action_matrix());
  Assign(map.offset, message.mutable_offset());
}

void Fill(const MemoryFilter& filter, v1::MemoryFilter& message) {
  message.set_size(filter.size);
  Assign(filter.transition, message.mutable_transition());
  Assign(filter.from_reading, message.mutable_from_reading());
  Assign(filter.from_action, message.mutable_from_action());
}

void Fill(const Memory& memory, v1::Memory& message) {
  Fill(memory.filter, *message.mutable_filter());
  Assign(memory.effect, message.mutable_effect());
  Assign(memory.last_action_effect, message.mutable_last_action_effect());
  Assign(memory.memory_gain, message.mutable_memory_gain());
  Assign(memory.last_action_gain, message.mutable_last_action_gain());
}

void Fill(const Response& response, v1::Response& message) {
  message.set_dead_steps(response.dead_steps);
  if (response.gain) message.set_gain(*response.gain);
  if (response.settling_steps) message.set_settling_steps(*response.settling_steps);
}

// The fields that a policy's two linear rules share.
template <typename Rule>
Rule& FillLinear(const ExportedPolicy& policy, Rule& rule) {
  Assign(policy.base_action, rule.mutable_base_action());
  Assign(policy.gain, rule.mutable_gain());
  Assign(policy.curvature, rule.mutable_curvature());
  return rule;
}

// The fields that a StepResponse and an Evaluation share.
template <typename Message>
void FillAnswer(const Answer& answer, bool full_covariances, Message& message) {
  message.Clear();
  Assign(answer.action, message.mutable_action());
  Assign(answer.action_stddev, message.mutable_action_stddev());
  Assign(answer.predicted_state, message.mutable_predicted_state());
  Assign(answer.predicted_lower, message.mutable_predicted_lower());
  Assign(answer.predicted_upper, message.mutable_predicted_upper());
  Assign(answer.noise_stddev, message.mutable_noise_stddev());
  Assign(answer.model_stddev, message.mutable_model_stddev());
  if (full_covariances) {
    Assign(answer.action_covariance, message.mutable_action_covariance());
    Assign(answer.noise_covariance, message.mutable_noise_covariance());
    Assign(answer.model_covariance, message.mutable_model_covariance());
  }
  message.set_status(ToProto(answer.condition));
  message.set_fallback(answer.fallback);
}

}  // namespace

v1::Approximator ToProto(Approximator approximator) {
  return EnumToProto<v1::Approximator>(approximator);
}

v1::Mode ToProto(Mode mode) { return EnumToProto<v1::Mode>(mode); }

v1::Condition ToProto(Condition condition) { return EnumToProto<v1::Condition>(condition); }

Condition FromProto(v1::Condition condition) {
  return KnownOr(condition, v1::Condition_MAX, Condition::kLearning);
}

ModelKind FromProto(v1::ModelKind kind) {
  return KnownOr(kind, v1::ModelKind_MAX, ModelKind::kAffine);
}

v1::SessionConfig ToProto(const Config& config) {
  v1::SessionConfig message;
  for (const Signal& state : config.states) Fill(state, *message.add_states());
  for (const Signal& action : config.actions) Fill(action, *message.add_actions());
  message.set_seed(config.seed);
  if (config.discount) message.set_discount(*config.discount);
  message.set_delay_steps(config.delay_steps);
  message.set_method(EnumToProto<v1::Method>(config.method));
  if (config.approximator) message.set_approximator(ToProto(*config.approximator));
  message.set_mode(ToProto(config.mode));
  Assign(config.state_cost, message.mutable_state_cost());
  Assign(config.action_cost, message.mutable_action_cost());
  Assign(config.initial_gain, message.mutable_initial_gain());
  Assign(config.initial_state_matrix, message.mutable_initial_state_matrix());
  Assign(config.initial_action_matrix, message.mutable_initial_action_matrix());
  Assign(config.fallback_gain, message.mutable_fallback_gain());
  if (config.period_seconds) message.set_period_seconds(*config.period_seconds);
  for (const Signal& signal : config.disturbances) Fill(signal, *message.add_disturbances());
  if (config.risk) message.set_risk(*config.risk);
  return message;
}

absl::StatusOr<Config> FromProto(const v1::SessionConfig& message) {
  Config config;
  config.states = SignalsFromProto(message.states());
  config.actions = SignalsFromProto(message.actions());
  config.seed = message.seed();
  if (message.has_discount()) config.discount = message.discount();
  config.delay_steps = message.delay_steps();
  WARY_ASSIGN_OR_RETURN(const auto method,
                        EnumFromProto<Method>("method", message.method(), v1::Method_MAX));
  config.method = method.value_or(config.method);
  WARY_ASSIGN_OR_RETURN(
      config.approximator,
      EnumFromProto<Approximator>("approximator", message.approximator(), v1::Approximator_MAX));
  WARY_ASSIGN_OR_RETURN(const auto mode, EnumFromProto<Mode>("mode", message.mode(), v1::Mode_MAX));
  config.mode = mode.value_or(config.mode);
  config.state_cost = Copy(message.state_cost());
  config.action_cost = Copy(message.action_cost());
  config.initial_gain = Copy(message.initial_gain());
  config.initial_state_matrix = Copy(message.initial_state_matrix());
  config.initial_action_matrix = Copy(message.initial_action_matrix());
  config.fallback_gain = Copy(message.fallback_gain());
  if (message.has_period_seconds()) config.period_seconds = message.period_seconds();
  config.disturbances = SignalsFromProto(message.disturbances());
  if (message.has_risk()) config.risk = message.risk();
  return config;
}

absl::StatusOr<Revision> FromProto(const v1::UpdateSessionRequest& message) {
  Revision revision;
  WARY_ASSIGN_OR_RETURN(revision.mode, EnumFromProto<Mode>("mode", message.mode(), v1::Mode_MAX));
  for (const auto& change : message.signals()) {
    revision.signals.push_back(SharedSignalFields<Revision::SignalChange>(change));
  }
  revision.state_cost = Copy(message.state_cost());
  revision.action_cost = Copy(message.action_cost());
  revision.fallback_gain = Copy(message.fallback_gain());
  if (message.has_risk()) revision.risk = message.risk();
  return revision;
}

v1::Report ToProto(const Report& report) {
  v1::Report message;
  message.set_steps(report.steps);
  message.set_status(ToProto(report.condition));
  Fill(report.model, *message.mutable_model());
  for (const AffineMap& term : report.noise_terms) Fill(term, *message.add_noise_terms());
  Assign(report.additive_covariance, message.mutable_additive_covariance());
  Assign(report.gain, message.mutable_gain());
  Assign(report.steady_state, message.mutable_steady_state());
  Assign(report.steady_action, message.mutable_steady_action());
  message.set_stability_margin(report.stability_margin);
  Assign(report.skewness, message.mutable_skewness());
  Assign(report.kurtosis, message.mutable_kurtosis());
  Assign(report.coverage, message.mutable_coverage());
  message.set_outliers(report.outliers);
  message.set_plant_changes(report.plant_changes);
  message.set_undone_updates(report.undone_updates);
  message.set_model_kind(EnumToProto<v1::ModelKind>(report.model_kind));
  message.set_policy_kind(EnumToProto<v1::PolicyKind>(report.policy_kind));
  if (report.model_kind == ModelKind::kMemory) Fill(report.memory, *message.mutable_memory());
  for (const Response& response : report.responses) Fill(response, *message.add_responses());
  message.mutable_advice()->Assign(report.advice.begin(), report.advice.end());
  Assign(report.disturbance, message.mutable_disturbance());
  for (const Response& response : report.disturbance_responses) {
    Fill(response, *message.add_disturbance_responses());
  }
  return message;
}

v1::ForecastResponse ToProto(const Forecast& forecast) {
  v1::ForecastResponse message;
  Assign(forecast.action, message.mutable_action());
  Assign(forecast.predicted_state, message.mutable_predicted_state());
  Assign(forecast.predicted_lower, message.mutable_predicted_lower());
  Assign(forecast.predicted_upper, message.mutable_predicted_upper());
  return message;
}

v1::Policy ToProto(const ExportedPolicy& policy, const Config& config) {
  const v1::SessionConfig signals = ToProto(config);
  v1::Policy message;
  *message.mutable_states() = signals.states();
  *message.mutable_actions() = signals.actions();
  message.set_delay_steps(config.delay_steps);
  Assign(policy.steady_state, message.mutable_steady_state());
  message.set_only_within_ranges(policy.only_within_ranges);
  message.mutable_error()->set_median(policy.median_error);
  message.mutable_error()->set_p95(policy.high_error);
  message.mutable_error()->set_worst(policy.worst_error);
  if (!policy.last_action_gain.empty()) {
    v1::Policy::WithMemory& rule = FillLinear(policy, *message.mutable_memory());
    Assign(policy.memory_gain, rule.mutable_memory_gain());
    Assign(policy.last_action_gain, rule.mutable_last_action_gain());
    Fill(policy.memory, *rule.mutable_filter());
  } else if (policy.table.empty()) {
    v1::Policy::Linear& rule = FillLinear(policy, *message.mutable_linear());
    Assign(policy.pending_gain, rule.mutable_pending_gain());
  } else {
    v1::Policy::Table& table = *message.mutable_table();
    for (const auto& axis : policy.axes) Assign(axis, table.add_axes()->mutable_nodes());
    Assign(policy.table, table.mutable_actions());
  }
  return message;
}

Preview ToPreview(const v1::Preview& message) {
  return {.setpoint = View(message.setpoint()),
          .disturbance = View(message.disturbance()),
          .band_min = View(message.band_min()),
          .band_max = View(message.band_max()),
          .price = View(message.price())};
}

Observation ToObservation(const v1::StepRequest& request, bool after_gap) {
  return {.state = View(request.state()),
          .applied_action = View(request.applied_action()),
          .setpoint = View(request.setpoint()),
          .episode_start = request.episode_start(),
          .after_gap = after_gap,
          .terminal = request.terminal(),
          .missing = View(request.missing()),
          .pending_actions = View(request.pending_actions()),
          .disturbance = View(request.disturbance()),
          .preview = request.has_preview() ? ToPreview(request.preview()) : Preview()};
}

LogRow ToLogRow(const v1::TrainRequest::Row& row) {
  return {.state = View(row.state()),
          .action = View(row.action()),
          .episode_start = row.episode_start(),
          .terminal = row.terminal(),
          .missing = View(row.missing()),
          .disturbance = View(row.disturbance())};
}

void Fill(const Preview& preview, v1::Preview& message) {
  Assign(preview.setpoint, message.mutable_setpoint());
  Assign(preview.disturbance, message.mutable_disturbance());
  Assign(preview.band_min, message.mutable_band_min());
  Assign(preview.band_max, message.mutable_band_max());
  Assign(preview.price, message.mutable_price());
}

void Fill(const Answer& answer, const v1::StepRequest& request, v1::StepResponse& response) {
  FillAnswer(answer, request.full_covariances(), response);
  response.set_sequence(request.sequence());
  response.set_data_fault(static_cast<v1::DataFault>(answer.data_fault));
}

void Fill(const Answer& answer, bool full_covariances, v1::Evaluation& evaluation) {
  FillAnswer(answer, full_covariances, evaluation);
  Assign(answer.costate, evaluation.mutable_costate());
}

void Fill(const absl::Status& refusal, const v1::StepRequest& request, v1::StepResponse& response) {
  response.Clear();
  response.set_sequence(request.sequence());
  response.mutable_error()->set_code(refusal.raw_code());
  response.mutable_error()->set_message(std::string(refusal.message()));
}

absl::Status RefusalIn(const v1::StepResponse& response) {
  return {static_cast<absl::StatusCode>(response.error().code()), response.error().message()};
}

}  // namespace wary
