// Conversion between the core's Record and its message. Values are for the core to judge.

#ifndef WARY_SERVER_STORAGE_RECORD_MESSAGE_H_
#define WARY_SERVER_STORAGE_RECORD_MESSAGE_H_

#include "core/record.h"
#include "wary/v1/record.pb.h"

namespace wary {

v1::Record ToProto(Record record);
Record FromProto(const v1::Record& message);

}  // namespace wary

#endif  // WARY_SERVER_STORAGE_RECORD_MESSAGE_H_
