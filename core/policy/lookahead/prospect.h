// What is known of the steps ahead: a request's preview, in Problem's coordinates, and otherwise
// the Problem's own values. A setpoint that has been gliding is taken to glide on.

#ifndef WARY_CORE_POLICY_LOOKAHEAD_PROSPECT_H_
#define WARY_CORE_POLICY_LOOKAHEAD_PROSPECT_H_

#include <span>

#include "core/archive.h"
#include "core/problem/problem.h"
#include "core/record.h"
#include "core/types.h"

namespace wary {

// Steps count from the present one. Keeps a reference to the Problem, and views of the preview.
// Allocates only on construction.
class Prospect {
 public:
  explicit Prospect(const Problem& problem);

  // A preview's states are (value − origin) / scale, and its prices value × price_factor.
  Vector state_origin, state_scale, disturbance_scale, price_factor;

  // Until the next call. Row `first` is the present step.
  void Show(const Preview& preview, Index first = 0);
  // Call once a step, after Show(), with the Problem's setpoint and disturbances up to date.
  void Track();

  bool previewed() const { return rows_ > 0; }
  Index rows() const { return rows_; }
  bool glides() const { return preview_.setpoint.empty() && !glide_.isZero(0); }
  bool moves_setpoint() const { return !preview_.setpoint.empty() || glides(); }
  // Whether some row of the preview is not the Problem's setpoint.
  bool HasOtherSetpoints() const;
  bool moves_disturbance() const { return !preview_.disturbance.empty(); }
  bool priced() const { return !preview_.price.empty() || !problem_.cost.price.isZero(0); }

  // Each is the distance from the Problem's. Only a preview's changes count for the disturbances,
  // so a forecast's lasting error drops out.
  void Setpoint(Index step, Vector& distance) const;
  void Disturbance(Index step, Vector& distance) const;

  // The mean square by which each disturbance's recent changes were not foreseen.
  const Vector& unforeseen() const { return unforeseen_; }

  void Price(Index step, Vector& price) const;
  double BandMin(Index step, Index state) const;
  double BandMax(Index step, Index state) const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  void TrackSetpoint();
  // The last row holds.
  double At(std::span<const double> rows, Index width, Index step, Index signal) const;
  double State(std::span<const double> rows, Index step, Index state) const;

  const Problem& problem_;
  Preview preview_;
  Index first_ = 0, rows_ = 0;
  Vector setpoint_, move_;  // The latest, and how it got there.
  bool steady_ = false;     // That move was much like the one before.
  Vector glide_;
  Vector foreseen_, unforeseen_;  // The first is the disturbances that the next step should bring.
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_LOOKAHEAD_PROSPECT_H_
