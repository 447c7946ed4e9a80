// The oven and the PLC of docs/examples/oven_plc.py, as an FMU for co-simulation, of FMI 2 and 3.
// Its noise is uniform, so that a test can repeat it. The test adds the functions that do nothing.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// The value references.
enum {
  kReading, kApplied, kWatts, kDither, kHeartbeat, kSetpoint, kFailAt, kEndAt, kRoom, kDraught, kCount
};

typedef struct {
  double values[kCount], kelvin, sensor, integral, beat;
  int quiet;
  uint32_t random;
} Oven;

static double Clip(double watts) { return watts < 0 ? 0 : watts > 2000 ? 2000 : watts; }

static double Noise(Oven* oven, double size) {
  oven->random = oven->random * 1664525u + 1013904223u;
  return size * (oven->random / 2147483648.0 - 1);
}

static void* Make(void) {
  Oven* oven = malloc(sizeof *oven);
  *oven = (Oven){{450, 1000, 1000, 0, 0, 450, 1e300, 1e300, 300, 0}, 450, 450, 1000, 0, 5, 1};
  return oven;
}

// Returns fmi2OK or fmi2Error, which FMI 3 numbers alike.
static int Step(Oven* oven, double time) {
  double* v = oven->values;
  oven->quiet = v[kHeartbeat] == oven->beat ? oven->quiet + 1 : 0;
  oven->beat = v[kHeartbeat];
  const double error = v[kSetpoint] - v[kReading];
  if (oven->quiet < 5 || v[kHeartbeat] < 0) {  // A negative heartbeat leaves the PLC out.
    v[kApplied] = Clip(v[kWatts]);
    oven->integral = v[kApplied] - 10 * error;
  } else {
    oven->integral = Clip(oven->integral + 0.2 * error);
    v[kApplied] = Clip(oven->integral + 10 * error + v[kDither]);
  }
  oven->kelvin += 0.003 * v[kApplied] - 0.02 * (oven->kelvin - v[kRoom]) + Noise(oven, 0.1);
  oven->sensor += 0.2 * (oven->kelvin - oven->sensor);
  v[kReading] = oven->sensor + Noise(oven, 0.2);
  if (v[kDraught] && (int)time % 30 == 0) v[kRoom] = 300 + Noise(oven, v[kDraught]);
  return time < v[kFailAt] ? 0 : 3;
}

#define GET(name, Type, ...)                                                               \
  int name(Oven* oven, const unsigned* references, size_t count, Type* out, ##__VA_ARGS__) { \
    for (size_t i = 0; i < count; ++i) out[i] = oven->values[references[i]];               \
    return 0;                                                                              \
  }
#define SET(name, Type, ...)                                                                    \
  int name(Oven* oven, const unsigned* references, size_t count, const Type* in, ##__VA_ARGS__) { \
    for (size_t i = 0; i < count; ++i) oven->values[references[i]] = in[i];                     \
    return 0;                                                                                   \
  }

GET(fmi2GetReal, double)
SET(fmi2SetReal, double)
GET(fmi2GetInteger, int)
SET(fmi2SetInteger, int)
GET(fmi3GetFloat64, double, size_t size)
SET(fmi3SetFloat64, double, size_t size)
GET(fmi3GetInt32, int32_t, size_t size)
SET(fmi3SetInt32, int32_t, size_t size)

void* fmi2Instantiate() { return Make(); }
void* fmi3InstantiateCoSimulation() { return Make(); }
void fmi2FreeInstance(Oven* oven) { free(oven); }
void fmi3FreeInstance(Oven* oven) { free(oven); }

int fmi2DoStep(Oven* oven, double time, double size, int forgets) {
  return time < oven->values[kEndAt] ? Step(oven, time) : 2;  // fmi2Discard
}

int fmi2GetBooleanStatus(Oven* oven, int kind, int* value) {
  *value = kind == 3;  // fmi2Terminated
  return 0;
}

int fmi3DoStep(Oven* oven, double time, double size, bool forgets, bool* event, bool* ends,
               bool* early, double* reached) {
  *event = *early = false;
  *ends = time >= oven->values[kEndAt];
  *reached = time + size;
  return Step(oven, time);
}
