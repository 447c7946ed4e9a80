#include "core/policy/path/critic_network.h"

#include <algorithm>
#include <string>

#include "core/base/record_parts.h"
#include "core/policy/path/tuning.h"

namespace wary {

CriticNetwork::CriticNetwork(const World& world)
    : world_(world), offset_(world.problem.states()), pull_(world.problem.states()) {
  for (Index k = 0; k < kPaths; ++k) {
    paths_.emplace_back(world.problem.states(), world.problem.actions());
    critics_.emplace_back(world.problem.states());
  }
}

CriticNetwork::Place CriticNetwork::Nearest(VectorView state, const Path& path) {
  Place nearest;
  for (Index t = 0; t < path.length; ++t) {
    double squares = 0;
    for (Index i = 0; i < state.size() && squares < nearest.distance; ++i) {
      const double radii =
          world_.problem.Wrapped(i, state(i) - path.centres(i, t)) / world_.region.radius(i);
      squares += radii * radii;
    }
    if (squares < nearest.distance) nearest = {t, squares};
  }
  nearest.distance = std::sqrt(nearest.distance);
  return nearest;
}

bool CriticNetwork::Lower(VectorView state, LocalCritic& critic) {
  const auto doubt = kUnitDoubt * world_.region.TypicalCost(world_.problem.cost) *
                     world_.region.state_radii().array().square().inverse();
  bool lowered = false;
  for (Index k = 0; k < size_; ++k) {
    PathCritics& units = critics_[k];
    if (units.length == 0) continue;
    const Index t = Nearest(state, paths_[k]).unit;
    if (t >= units.length) continue;
    offset_ = state - paths_[k].centres.col(t);
    world_.problem.Wrap(offset_);
    pull_.noalias() = units.slope(t).lazyProduct(offset_);
    pull_.array() += 2 * doubt * offset_.array();
    const double value = units.value(t) + offset_.dot(units.costate(t) + pull_ / 2);
    if (!(value < critic.value && value > 0)) continue;
    lowered = true;
    critic.value = value;
    critic.costate = units.costate(t) + pull_;
    critic.slope = units.slope(t);
    critic.slope.diagonal().array() += 2 * doubt;
  }
  return lowered;
}

Index CriticNetwork::Admit(VectorView state) {
  Index place = 0;
  for (; place < size_; ++place) {
    offset_ = state - paths_[place].centres.col(0);
    world_.problem.Wrap(offset_);
    if (world_.region.Length(offset_) < kNearby) break;
  }
  if (place == kPaths) {
    place = oldest_;
    oldest_ = (oldest_ + 1) % kPaths;
  }
  size_ = std::max(size_, place + 1);
  critics_[place].length = 0;
  return place;
}

void CriticNetwork::Distrust() {
  for (PathCritics& units : critics_) units.length = 0;
}

void SavePath(const Path& path, Record& record) {
  Record::Nodes& nodes = record.plan.paths.emplace_back();
  for (Index t = 0; t < path.length; ++t) AppendNode(path.centres.col(t), path.law(t), nodes);
}

void LoadPath(const Record::Nodes& nodes, Path& path) {
  const Index n = path.centres.rows();
  path.length = std::min(std::ssize(nodes.states) / n, Path::kLongest);
  path.centres.leftCols(path.length) = AsRows(nodes.states, n).topRows(path.length).transpose();
  for (Index t = 0; t < path.length; ++t) path.law(t) = LawAt(nodes, t, n, path.laws.rows());
}

void CriticNetwork::Save(Record& record) const {
  for (Index k = 0; k < size_; ++k) SavePath(paths_[k], record);
}

// The first path of a record is the live one.
void CriticNetwork::Load(const Record& record) {
  for (Index k = 1; k < std::ssize(record.plan.paths) && size_ < kPaths; ++k) {
    if (!record.plan.paths[k].states.empty()) LoadPath(record.plan.paths[k], paths_[size_++]);
  }
}

void CriticNetwork::Transfer(Archive& archive) {
  archive.Count("size", size_, kPaths);
  archive.Count("oldest", oldest_, kPaths - 1);
  for (Index k = 0; k < size_; ++k) {
    archive.Part("path" + std::to_string(k), paths_[k]);
    archive.Part("critics" + std::to_string(k), critics_[k]);
  }
}

}  // namespace wary
