#include "core/model/lifted/lifted_model.h"

#include "core/linalg/product.h"

namespace wary {

LiftedModel::LiftedModel(Lifting& lifting)
    : lifting_(lifting),
      readings_(lifting.learned().states()),
      model_(lifting.learned()),
      residual_(Vector::Zero(lifting.planned().states())),
      motion_(residual_),
      plain_(readings_, lifting.learned().actions(), noise_terms(), 0),
      doubted_(readings_, lifting.learned().actions(), noise_terms(), lifting.planned().actions()),
      own_doubt_(readings_, plain_.point.size(), 1),
      prediction_(readings_),
      doubt_(residual_),
      noise_(residual_.size(), residual_.size()),
      spread_(residual_.size(), readings_),
      slopes_(readings_, lifting.known().cols()) {}

Lesson LiftedModel::Learn(VectorView state, VectorView action, VectorView next) {
  const Lesson lesson =
      model_.Learn(state.head(readings_), lifting_.Inputs(state, action), next.head(readings_));
  SetProduct(lifting_.input(), model_.residual(), residual_);
  return lesson;
}

const Vector& LiftedModel::motion() const {
  motion_.head(readings_) = model_.motion();
  return motion_;
}

void LiftedModel::PredictReadings(VectorView state, VectorView action, Prediction& prediction) {
  model_.Predict(state.head(readings_), lifting_.Inputs(state, action), prediction);
}

void LiftedModel::Predict(VectorView state, VectorView action, Prediction& prediction) {
  PredictReadings(state, action, prediction_);
  lifting_.Finish(prediction_.mean, prediction.mean);
  LiftCovariance(prediction_.noise_covariance, prediction.noise_covariance);
  prediction.model_variance = lifting_.input().cwiseAbs2().lazyProduct(prediction_.model_variance);
}

void LiftedModel::Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) {
  model_.Step(state.head(readings_), lifting_.Inputs(state, action), prediction_.mean);
  lifting_.Finish(prediction_.mean, next);
}

const Matrix& LiftedModel::Noise() {
  LiftCovariance(model_.Noise(), noise_);
  return noise_;
}

const Vector* LiftedModel::Doubt() {
  const Vector* const own = model_.Doubt();
  if (own == nullptr) return nullptr;
  SetProduct(lifting_.input(), *own, doubt_);
  return &doubt_;
}

void LiftedModel::LineariseDoubt(LocalError& ignorance) {
  model_.LineariseDoubt(own_doubt_);
  LiftError(own_doubt_, ignorance);
}

void LiftedModel::LiftCovariance(const Matrix& covariance, Matrix& lifted) {
  SetProduct(lifting_.input(), covariance, spread_);
  SetProduct(spread_, lifting_.input().transpose(), lifted);
}

void LiftedModel::LiftError(const LocalError& error, LocalError& lifted) {
  SetProduct(lifting_.input(), error.factors, lifted.factors);
  for (Index k = 0; k < error.terms(); ++k) {
    SetProduct(error.jacobian(k), lifting_.reads(), slopes_);
    SetProduct(lifting_.input(), slopes_, lifted.jacobian(k));
  }
}

void LiftedModel::Linearise(LocalModel& model) {
  const Index size = model.mean.size();
  const Matrix& input = lifting_.input();
  LocalModel& own = model.ignorance.terms() > 0 ? doubted_ : plain_;
  own.point << model.point.head(readings_),
      lifting_.Inputs(model.point.head(size), model.point.tail(model.point.size() - size));
  model_.Linearise(own);

  lifting_.Finish(own.mean, model.mean);
  SetProduct(own.jacobian, lifting_.reads(), slopes_);
  model.jacobian = lifting_.known();
  AddProduct(input, slopes_, model.jacobian);
  LiftCovariance(own.additive_covariance, model.additive_covariance);
  LiftError(own.noise, model.noise);
  if (model.ignorance.terms() == 0) return;
  LiftError(own.ignorance, model.ignorance);
  // A filter's error is its reading's.
  SetProduct(input, own.ignorance_correlation, spread_);
  SetProduct(spread_, input.transpose(), model.ignorance_correlation);
}

}  // namespace wary
