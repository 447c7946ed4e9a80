// Controls an oven through the wary-server at the address given as the argument.

#include "client/control_loop.h"
#include "oven.h"
#include "proto/convert.h"

int main(int argc, char** argv) {
  const std::string server = argc > 1 ? argv[1] : wary::ClientOptions().server;
  Oven oven;
  const wary::Client client = wary::Client::Connect({.server = server}).value();
  const wary::Config config = {.states = {{.name = "kelvin", .scale = 5, .target = 450}},
                               .actions = {{.name = "watts", .min = 0, .max = 2000}}};
  const std::string id = client.CreateSession("", wary::ToProto(config)).value().session_id();
  const wary::LoopOptions options = {.deadline = absl::Seconds(1), .safe_action = {0}};
  auto loop = wary::ControlLoop::Attach(client, id, options).value();
  for (int step = 0; step < 500; ++step) {
    const std::vector<double> state = oven.Measure();
    const wary::Command& command = loop.Step({.state = state});
    if (!command.status.ok()) std::cerr << command.status << '\n';
    oven.Actuate(command.action);
  }
  return oven.Verdict();
}
