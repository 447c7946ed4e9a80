// Controls an oven with the controller in this process, and no server.

#include "core/controller.h"
#include "oven.h"

int main() {
  Oven oven;
  const auto controller =
      wary::Controller::Create({.states = {{.name = "kelvin", .scale = 5, .target = 450}},
                                .actions = {{.name = "watts", .min = 0, .max = 2000}}})
          .value();
  for (int step = 0; step < 500; ++step) {
    const std::vector<double> state = oven.Measure();
    if (!controller->Step({.state = state}).ok()) return 1;
    oven.Actuate(controller->answer().action);
  }
  return oven.Verdict();
}
