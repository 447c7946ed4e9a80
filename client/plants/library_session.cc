#include "client/plants/library_session.h"

#include <deque>

#include "client/plants/plant.h"
#include "core/base/status_macros.h"

namespace wary::plants {
namespace {

// Takes one controller's state, and after Rewind() gives it to another in the same order.
class Tape final : public Archive {
 public:
  void Rewind() { playing_ = true; }

  void Numbers(std::string_view /*name*/, std::span<double> values) override {
    for (double& value : values) Pass(value, numbers_);
  }
  void Integer(std::string_view /*name*/, std::int64_t& value, std::int64_t /*min*/,
               std::int64_t /*max*/) override {
    Pass(value, integers_);
  }
  void Enter(std::string_view /*name*/) override {}
  void Leave() override {}

 private:
  template <typename T>
  void Pass(T& value, std::deque<T>& track) {
    if (!playing_) return track.push_back(value);
    value = track.front();
    track.pop_front();
  }

  std::deque<double> numbers_;
  std::deque<std::int64_t> integers_;
  bool playing_ = false;
};

}  // namespace

absl::StatusOr<std::vector<Answer>> LibrarySession::Evaluate(const std::vector<Vector>& states,
                                                             const std::vector<Vector>& actions) {
  std::vector<Answer> answers(states.size());
  for (std::size_t i = 0; i < states.size(); ++i) {
    const std::vector<double> action = Flatten(actions.empty() ? Vector() : actions[i]);
    WARY_ASSIGN_OR_RETURN(answers[i], controller_->Evaluate(Flatten(states[i]), action));
  }
  return answers;
}

absl::Status LibrarySession::SetMode(Mode mode) {
  Revision revision;
  revision.mode = mode;
  return controller_->Update(revision);
}

absl::StatusOr<std::unique_ptr<Session>> LibrarySession::Clone() {
  WARY_ASSIGN_OR_RETURN(auto copy, Controller::Create(controller_->config()));
  Tape tape;
  controller_->Transfer(tape);
  tape.Rewind();
  copy->Transfer(tape);
  return std::make_unique<LibrarySession>(std::move(copy));
}

}  // namespace wary::plants
