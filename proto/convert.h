// Conversion between the wire's messages and the core's types. Reading a message fails only on an
// unknown enum number; values are for the core to judge.

#ifndef WARY_PROTO_CONVERT_H_
#define WARY_PROTO_CONVERT_H_

#include <span>

#include "absl/status/statusor.h"
#include "core/config.h"
#include "core/controller.h"
#include "core/exported_policy.h"
#include "wary/v1/controller_service.pb.h"
#include "wary/v1/session.pb.h"

namespace wary {

template <typename Number>
std::span<const Number> View(const google::protobuf::RepeatedField<Number>& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

// Reuses the field's storage.
inline void Assign(std::span<const double> values, google::protobuf::RepeatedField<double>* field) {
  field->Assign(values.begin(), values.end());
}

v1::SessionConfig ToProto(const Config& config);
absl::StatusOr<Config> FromProto(const v1::SessionConfig& message);

absl::StatusOr<Revision> FromProto(const v1::UpdateSessionRequest& message);

v1::Approximator ToProto(Approximator approximator);
v1::Mode ToProto(Mode mode);
v1::Condition ToProto(Condition condition);
// From a reply. One that is unset or unknown to this build reads as learning, or as affine.
Condition FromProto(v1::Condition condition);
ModelKind FromProto(v1::ModelKind kind);
v1::Report ToProto(const Report& report);
v1::ForecastResponse ToProto(const Forecast& forecast);
v1::Policy ToProto(const ExportedPolicy& policy, const Config& config);

// Each result points into its message.
Preview ToPreview(const v1::Preview& message);
Observation ToObservation(const v1::StepRequest& request, bool after_gap);
LogRow ToLogRow(const v1::TrainRequest::Row& row);

// Each overwrites its message, and allocates only when the message has to grow. An answer's
// limit_risk is left out, since only a session with a limit sends it.
void Fill(const Preview& preview, v1::Preview& message);
void Fill(const Answer& answer, const v1::StepRequest& request, v1::StepResponse& response);
void Fill(const Answer& answer, bool full_covariances, v1::Evaluation& evaluation);

// A refusal as it travels on the Control stream.
void Fill(const absl::Status& refusal, const v1::StepRequest& request, v1::StepResponse& response);
absl::Status RefusalIn(const v1::StepResponse& response);

}  // namespace wary

#endif  // WARY_PROTO_CONVERT_H_
