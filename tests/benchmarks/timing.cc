#include "tests/benchmarks/timing.h"

#include <cstdio>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "proto/convert.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

Plant ThreePendulums() {
  const Plant one = Named("pendulum");
  Plant plant;
  plant.episode_steps = one.episode_steps;
  for (int i = 0; i < 3; ++i) {
    for (const Signal& state : one.config.states) plant.config.states.emplace_back(state).name = "";
    plant.config.actions.emplace_back(one.config.actions[0]).name = "";
  }
  plant.mean = [one](const Vector& state, const Vector& action) {
    Vector next(6);
    for (Index i = 0; i < 3; ++i) {
      next.segment(2 * i, 2) = one.mean(state.segment(2 * i, 2), action.segment(i, 1));
    }
    return next;
  };
  plant.noise = [](const Vector& /*state*/, const Vector& /*action*/) { return Matrix(6, 0); };
  plant.start = [one](PlantRandom& random) {
    Vector state(6);
    for (Index i = 0; i < 3; ++i) state.segment(2 * i, 2) = one.start(random);
    return state;
  };
  return plant;
}

Client Started(ServerProcess& process) {
  Require(process.Start());
  return process.Connect();
}

std::string Quoted(const std::string& word) {
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

}  // namespace

Plant TimedPlant(const Bench& bench, const std::string& name) {
  return name == "three-pendulums" ? ThreePendulums() : Named(name, bench.options().first_seed);
}

std::vector<v1::StepRequest> RecordSteps(const Plant& plant, int steps) {
  const auto controller = Require(Controller::Create(plant.config));
  Simulation simulation(plant, 1);
  std::vector<v1::StepRequest> requests(steps);
  for (v1::StepRequest& request : requests) {
    const Observation observation = simulation.Observe();
    request.set_sequence(simulation.steps() + 1);
    request.set_episode_start(observation.episode_start);
    Assign(observation.state, request.mutable_state());
    Require(controller->Step(ToObservation(request, false)));
    simulation.Step(controller->answer().action);
  }
  return requests;
}

Servers::Servers(const Plant& plant)
    : echo_process({absl::StrCat("--actions=", plant.config.actions.size())}, "wary-echo"),
      server(Started(server_process)),
      echo(Started(echo_process)) {}

std::string Servers::Create(const Plant& plant, std::span<const v1::StepRequest> steps) const {
  std::string id = Require(server.CreateSession("", ToProto(plant.config))).session_id();
  const auto stream = server.OpenStream();
  for (v1::StepRequest request : steps) {
    request.set_session_id(id);
    Require(stream->Step(request));
  }
  return id;
}

std::vector<std::vector<double>> RunPython(Bench& bench, const std::string& subject,
                                           const std::vector<std::string>& arguments) {
  std::string command = Quoted(bench.options().python) + " " + Quoted(WARY_PYTHON_BASELINES);
  for (const std::string& argument : arguments) absl::StrAppend(&command, " ", Quoted(argument));
  // NOLINTNEXTLINE(bugprone-command-processor): every word is quoted.
  FILE* const pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) Require(absl::ErrnoToStatus(errno, "popen"));
  std::string output;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  if (pclose(pipe) != 0) {
    bench.Skip(subject, output.empty() ? "Python failed" : output.substr(0, output.find('\n')));
    return {};
  }
  std::vector<std::vector<double>> lines;
  for (const absl::string_view line : absl::StrSplit(output, '\n', absl::SkipEmpty())) {
    std::istringstream numbers{std::string(line)};
    lines.emplace_back(std::istream_iterator<double>(numbers), std::istream_iterator<double>());
  }
  return lines;
}

std::vector<std::vector<double>> RunPythonOn(Bench& bench, const std::string& subject,
                                             const std::string& measurement,
                                             const std::vector<Matrix>& matrices) {
  const TempDir directory;
  std::vector<std::string> arguments = {measurement};
  for (const Matrix& matrix : matrices) {
    std::ofstream(arguments.emplace_back(directory / absl::StrCat(arguments.size())))
        << std::setprecision(17) << matrix;
  }
  return RunPython(bench, subject, arguments);
}

void Speed(Bench& bench, Backend& /*backend*/) {
  for (const auto part : {TimeLibrary, TimeRiccati, TimeLookahead, TimeRoundTrips, TimePython,
                          TimeFleets, TimeOtherCalls}) {
    part(bench);
  }
}

}  // namespace wary::bench
