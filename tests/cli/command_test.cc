// The real `wary` and `wary-bench` binaries, against a real server.

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tests/cli/command_fixture.h"

namespace wary {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

TEST_F(CommandTest, EveryCommandHasHelpWithTheExitCodes) {
  for (const char* command :
       {"", "simulate", "riccati", "health", "train", "watch", "sessions", "sessions create",
        "sessions policy", "sessions list", "sessions show", "sessions update", "sessions delete",
        "sessions forecast", "sessions pid", "sessions export", "sessions import",
        "sessions clone"}) {
    EXPECT_THAT(Succeed(absl::StrCat("wary ", command, " --help")),
                AllOf(HasSubstr("Usage: wary"), HasSubstr("Exit codes")));
  }
}

TEST_F(CommandTest, BadArgumentsNameTheCauseAndLeaveNoSession) {
  ExpectFailure("wary", 2, "subcommand");
  ExpectFailure("wary simulat", 2, "simulat");
  ExpectFailure("wary simulate", 2, "--plant");
  ExpectFailure("wary simulate --plant=scalr", 2, "no plant \"scalr\"");
  ExpectFailure("wary simulate --plant=none.yaml", 2, "cannot read none.yaml");
  ExpectFailure("wary simulate --plant=scalar --steps=0", 2, "--steps");
  ExpectFailure("wary simulate --plant=scalar --seed=-1", 2, "--seed");
  ExpectFailure("wary simulate --plant=scalar --method=bold", 2, "bold");
  ExpectFailure("wary simulate --plant=scalar --session=s --trace=no/t.csv", 2, "cannot write no/");
  ExpectFailure("cp $PLANTS/cart.yaml . && wary simulate --plant=cart.yaml --trace=./cart.yaml", 2,
                "would overwrite");
  ExpectFailure("wary sessions show 'caf\xE9'", 2, "UTF-8");
  Write("latin.yaml", "{a: 0, b: 1, additive_stddev: 1, states: [{name: caf\xE9}]}");
  ExpectFailure("wary simulate --plant=latin.yaml", 2, "UTF-8");
  ExpectFailure("wary riccati $PLANTS/cart.yaml --discount=2", 2, "discount is 2");
  EXPECT_EQ(SessionCount(), 0);
}

TEST_F(CommandTest, AStoppedServerIsReportedAndSparesAnOldTrace) {
  EXPECT_EQ(Succeed("wary health"), "serving\n");
  Succeed("WARY_SERVER=unix:nothing wary health --server=$WARY_SERVER");
  Succeed("WARY_SERVER=unix:nothing wary --server=$WARY_SERVER sessions list");
  server_.Stop();
  Write("trace.csv", "old");
  ExpectFailure("wary health", 3, server_.address());
  ExpectFailure("wary simulate --plant=scalar --trace=trace.csv", 3, server_.address());
  EXPECT_EQ(Contents("trace.csv"), "old");
}

TEST_F(CommandTest, RiccatiSolvesAPlantOrSaysThatNothingCan) {
  EXPECT_THAT(Succeed("wary riccati $PLANTS/noisy-actuator.json"),
              AllOf(ContainsRegex("valve +-0\\.54"), ContainsRegex("optimum +0\\.0290066"),
                    ContainsRegex("noise-blind LQR +unstable")));
  Write("hopeless.yaml", "{a: 1.1, b: 1, noise_terms: [{b: 1, variance: 4.77}]}");
  ExpectFailure("wary riccati hopeless.yaml", 6, "cannot be stabilised");
}

TEST_F(CommandTest, SimulateLearnsNearlyTheOptimumAndRepeatsItself) {
  const Result first = Shell("wary simulate --plant=noisy-actuator");
  EXPECT_EQ(first.code, 0) << first.err;
  EXPECT_THAT(first.err, HasSubstr("step 2000 of 2000"));
  EXPECT_THAT(first.out, AllOf(ContainsRegex("learned +[0-9.]+ +1\\.[01]"),
                               ContainsRegex("noise-blind LQR +unstable")));
  EXPECT_EQ(Succeed("wary simulate --plant=noisy-actuator"), first.out);
  EXPECT_THAT(Succeed("wary simulate --plant=$PLANTS/cart.yaml"),
              ContainsRegex("learned +[0-9.]+ +1\\.[01]"));
  EXPECT_EQ(SessionCount(), 0);
}

TEST_F(CommandTest, EachKindOfPlantGetsItsOwnSummary) {
  EXPECT_THAT(Succeed("wary simulate --plant=pendulum --steps=5"),
              AllOf(HasSubstr("RBF networks"), ContainsRegex("learned policy +[0-9]")));
  EXPECT_THAT(Succeed("wary simulate --plant=heater --steps=1200"),
              ContainsRegex("setpoint change +0\\.[0-9]+% of the change"));
  EXPECT_THAT(Succeed("wary simulate --plant=aircraft-halved --steps=1500"),
              ContainsRegex("recover from the fault +[0-9]"));
  EXPECT_THAT(Succeed("wary simulate --plant=reactor --ranges --steps=5"),
              HasSubstr("RBF networks"));
}

TEST_F(CommandTest, APlantWithHiddenStatesShowsOnlyItsReadingsAndMeetsItsBaseline) {
  EXPECT_THAT(Succeed("wary simulate --plant=column --trace=t.csv"),
              ContainsRegex("Mean error, second half +[0-9.]+; a tuned PI .* has 0\\.(09|10)"));
  EXPECT_THAT(Succeed("wary simulate --plant=servo --steps=200"), HasSubstr("a tuned PID on"));
  EXPECT_THAT(Contents("t.csv"), StartsWith("step,episode,top,bottom,reflux,steam,top_setpoint,"));
  for (const auto& [steps, mode] : {std::pair{1500, "watch"}, {1501, "control"}}) {
    Succeed(absl::StrCat("wary simulate --plant=reactor-handover --steps=", steps,
                         " --session=", mode));
    EXPECT_THAT(Succeed(absl::StrCat("wary sessions show ", mode)),
                ContainsRegex(absl::StrCat("Mode +", mode)));
  }
}

TEST_F(CommandTest, APlantThatRunsAwayEndsTheRun) {
  Write("runaway.yaml", "{a: 3, b: 0, additive_stddev: 1}");
  ExpectFailure("wary simulate --plant=runaway.yaml", 6, "ran away");
  EXPECT_EQ(SessionCount(), 0);
}

TEST_F(CommandTest, ASignalEndsTheRunInGoodOrder) {
  const Result result = Shell(
      "wary simulate --plant=laplacian --steps=1000000000 --trace=t.csv & "
      "until [ -s t.csv ]; do sleep 0.01; done; kill $!; wait $!");
  EXPECT_EQ(result.code, 130);
  EXPECT_THAT(result.out, HasSubstr("Riccati optimum"));
  Succeed("wary simulate --plant=laplacian 2>&1 | head -1");
  EXPECT_EQ(SessionCount(), 0);
}

TEST_F(CommandTest, TheTraceFollowsThePlantAndKeepsNamesAsText) {
  Write("p.yaml",
        "{a: 0.5, b: 2, additive_stddev: 0.001, states: [{name: '=1+1'}], "
        "actions: [{name: 'say \"a,b\"'}]}");
  Succeed("wary simulate --plant=p.yaml --steps=50 --trace=t.csv");
  const std::vector<std::string> lines = absl::StrSplit(Contents("t.csv"), '\n', absl::SkipEmpty());
  ASSERT_EQ(lines.size(), 51);
  EXPECT_THAT(lines[0], StartsWith(R"(step,episode,'=1+1,"say ""a,b""",'=1+1_setpoint,)"));
  const auto cell = [&](int row, int column) {
    return std::stod(std::vector<std::string>(absl::StrSplit(lines[row], ',')).at(column));
  };
  for (int row = 1; row < 50; ++row) {
    const double x = cell(row, 2);
    const double u = cell(row, 3);
    EXPECT_EQ(cell(row, 0), row);
    EXPECT_NEAR(cell(row + 1, 2), 0.5 * x + 2 * u, 0.005);
    EXPECT_DOUBLE_EQ(cell(row, 11), x * x + u * u);
  }
}

TEST_F(CommandTest, SessionsAreListedShownCopiedAndDeleted) {
  Succeed("wary simulate --plant=laplacian --steps=100 --method=Cautious --session=oven");
  ExpectFailure("wary simulate --plant=scalar --session=oven", 4, "oven");
  EXPECT_THAT(Succeed("wary sessions list"), ContainsRegex("oven +3 +3 +linear +control +100 "));
  EXPECT_THAT(Succeed("wary sessions show oven"),
              AllOf(ContainsRegex("Method +cautious"), ContainsRegex("u1 +-[01]\\.")));
  EXPECT_THAT(Succeed("wary sessions show oven --json"), HasSubstr(R"("session_id": "oven")"));

  Succeed("wary sessions export oven oven.snapshot");
  EXPECT_EQ(Succeed("wary sessions import oven.snapshot imported"), "imported\n");
  EXPECT_EQ(Succeed("wary sessions clone oven cloned"), "cloned\n");
  const std::string original = Succeed("wary sessions show oven | tail -n +2");
  EXPECT_EQ(Succeed("wary sessions show imported | tail -n +2"), original);
  EXPECT_EQ(Succeed("wary sessions show cloned | tail -n +2"), original);

  Succeed("wary sessions delete oven");
  EXPECT_THAT(Succeed("wary sessions list"), Not(HasSubstr("oven")));
  ExpectFailure("wary sessions show oven", 4, "oven");
  ExpectFailure("wary sessions delete oven", 4, "oven");
}

TEST_F(CommandTest, AnUpdateIsAppliedWholeOrNotAtAll) {
  Succeed("wary simulate --plant=laplacian --steps=100 --session=s");
  Succeed(
      "wary sessions update --mode frozen --weight x1=4 --weight u1=2 --min=u1=-3 --max u1=5 s");
  const std::string updated = Succeed("wary sessions show s");
  EXPECT_THAT(updated, AllOf(ContainsRegex("Mode +frozen"), ContainsRegex("x1 +state +1 +4 "),
                             ContainsRegex("u1 +action +1 +2 +0 +-3 +5 ")));
  ExpectFailure("wary sessions update s --mode=watch --weight=nobody=1", 2, "nobody");
  ExpectFailure("wary sessions update s --weight=x1=1,5", 2, "NAME=NUMBER");
  ExpectFailure("wary sessions update s --weight=x1=1 --weight=x1=2", 2, "twice");
  ExpectFailure("wary sessions update s", 2, "nothing to change");
  EXPECT_EQ(Succeed("wary sessions show s"), updated);
  EXPECT_THAT(Succeed("wary sessions update s --state_cost=2,-1,0,-1,2,0,0,0,7"),
              ContainsRegex("x2 +-1 +2 +0\n"));
}

TEST_F(CommandTest, TheBenchmarkGivesTheSameFiguresThroughAServerAndTheLibrary) {
  const std::string line = "wary-bench methods bad-data --only=scalar --seeds=1";
  const std::string table = Succeed(line);
  EXPECT_THAT(table, HasSubstr("| scalar | probabilistic | 1 | 1"));
  EXPECT_EQ(Succeed(line + " --library"), table);
}

}  // namespace
}  // namespace wary
