// A ControlLoop that another program drives, a line at a time.
//
//   driven_loop SERVER SESSION DEADLINE_SECONDS [CA_FILE]
//
// Each line is a StepRequest in JSON, where any `sequence` stands for after_gap, and is answered
// with a StepResponse that holds the command. The line "watch" starts a watch on the same Client,
// which stops reading after its first message.

#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include <iostream>
#include <string>
#include <thread>

#include "client/control_loop.h"
#include "proto/convert.h"

int main(int argc, char** argv) {
  namespace json = google::protobuf::util;
  const wary::Client client =
      wary::Client::Connect({.server = argv[1], .tls_ca_file = argc > 4 ? argv[4] : ""}).value();
  const std::string id = argv[2];
  auto loop = wary::ControlLoop::Attach(client, id, {.deadline = absl::Seconds(std::stod(argv[3]))})
                  .value();
  std::cout << "attached\n" << std::flush;

  for (std::string line; std::getline(std::cin, line);) {
    if (line == "watch") {
      const auto stall = [](const wary::v1::WatchResponse&) { return pause() != 0; };
      std::thread([=] { client.Watch(id, stall).IgnoreError(); }).detach();
      continue;
    }
    wary::v1::StepRequest request;
    if (!json::JsonStringToMessage(line, &request).ok()) return 2;
    const wary::Command& command =
        loop.Step(wary::ToObservation(request, /*after_gap=*/request.sequence() != 0));
    wary::v1::StepResponse response;
    wary::Assign(command.action, response.mutable_action());
    response.mutable_error()->set_code(command.status.raw_code());
    response.mutable_error()->set_message(std::string(command.status.message()));
    std::string text;
    if (!json::MessageToJsonString(response, &text).ok()) return 2;
    std::cout << text << '\n' << std::flush;
  }
}
