// The Outlook of a model without memory, from its policy's tangent.

#ifndef WARY_CORE_POLICY_LOOKAHEAD_AFFINE_OUTLOOK_H_
#define WARY_CORE_POLICY_LOOKAHEAD_AFFINE_OUTLOOK_H_

#include "core/dhp/targets.h"
#include "core/model/model.h"
#include "core/policy/outlook.h"
#include "core/policy/policy.h"

namespace wary {

// Keeps a reference to the Problem. Holds scratch only. Allocates only on construction.
class AffineOutlook {
 public:
  AffineOutlook(const Problem& problem, Index noise_terms);

  // Whether the tangent's model says nearly what the whole one does of this step.
  bool NearlyLinear(const Vector& state, const Vector& last_action, const Tangent& tangent,
                    Predictor& predictor);

  // The outlook's `own_law` says which parts are wanted. Given a `curved` model, it is linearised
  // here, and that is used in place of the tangent's.
  void Describe(const Vector& state, const Vector& last_action, const Tangent& tangent,
                Model* curved, Outlook& outlook);

 private:
  void DescribeLaw(const LocalModel& model, const Tangent& tangent, Outlook& outlook);
  void PriceErrors(const LocalModel& model, const Tangent& tangent, Outlook& outlook);

  const Problem& problem_;
  LocalModel here_;
  Targets targets_;
  LocalCritic next_;
  Prediction prediction_;
  Vector offset_, change_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_LOOKAHEAD_AFFINE_OUTLOOK_H_
