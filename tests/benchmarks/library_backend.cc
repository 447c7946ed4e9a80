#include <ctime>

#include "client/plants/plant.h"
#include "tests/benchmarks/backend.h"

namespace wary::bench {
namespace {

class LibrarySession : public Session {
 public:
  explicit LibrarySession(const Config& config)
      : controller_(Require(Controller::Create(config))) {}

  absl::Status Step(const Observation& observation) override {
    return controller_->Step(observation);
  }
  const Answer& answer() const override { return controller_->answer(); }
  absl::StatusOr<Report> MakeReport() override { return controller_->MakeReport(); }

  absl::StatusOr<std::vector<Answer>> Evaluate(const std::vector<Vector>& states,
                                               const std::vector<Vector>& actions) override {
    std::vector<Answer> answers;
    for (std::size_t i = 0; i < states.size(); ++i) {
      absl::StatusOr<Answer> answer = controller_->Evaluate(
          Flatten(states[i]), actions.empty() ? std::vector<double>() : Flatten(actions[i]));
      if (!answer.ok()) return answer.status();
      answers.push_back(*std::move(answer));
    }
    return answers;
  }

 private:
  std::unique_ptr<Controller> controller_;
};

class Library : public Backend {
 public:
  std::unique_ptr<Session> Open(const Config& config) override {
    return std::make_unique<LibrarySession>(config);
  }
  double CpuSeconds() const override { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }
};

}  // namespace

std::unique_ptr<Backend> LibraryBackend() { return std::make_unique<Library>(); }

}  // namespace wary::bench
