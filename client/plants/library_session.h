// A session that is a Controller in this process.

#ifndef WARY_CLIENT_PLANTS_LIBRARY_SESSION_H_
#define WARY_CLIENT_PLANTS_LIBRARY_SESSION_H_

#include <memory>
#include <utility>
#include <vector>

#include "client/plants/session.h"
#include "core/controller.h"

namespace wary::plants {

class LibrarySession final : public Session {
 public:
  explicit LibrarySession(std::unique_ptr<Controller> controller)
      : controller_(std::move(controller)) {}

  Controller& controller() { return *controller_; }

  absl::Status Step(const Observation& observation) override {
    return controller_->Step(observation);
  }
  const Answer& answer() const override { return controller_->answer(); }
  absl::StatusOr<std::vector<Answer>> Evaluate(const std::vector<Vector>& states,
                                               const std::vector<Vector>& actions) override;
  absl::StatusOr<Report> MakeReport() override { return controller_->MakeReport(); }
  absl::Status SetMode(Mode mode) override;
  absl::StatusOr<std::unique_ptr<Session>> Clone() override;

 private:
  std::unique_ptr<Controller> controller_;
};

}  // namespace wary::plants

#endif  // WARY_CLIENT_PLANTS_LIBRARY_SESSION_H_
