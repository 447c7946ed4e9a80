#include "server/rpc/service.h"

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "proto/files.h"
#include "proto/transport.h"
#include "server/storage/snapshot.h"

namespace wary {
namespace {

using MadeSession = absl::StatusOr<std::unique_ptr<Session>>;

template <typename Message>
absl::Status Reply(absl::StatusOr<Message> result, Message* response) {
  WARY_ASSIGN_OR_RETURN(*response, std::move(result));
  return absl::OkStatus();
}

}  // namespace

grpc::Status Service::Serve(const char* method, const grpc::ServerContext& context,
                            absl::FunctionRef<absl::Status()> handler) {
  absl::Status status = access_.Authorize(context);
  if (status.ok()) status = handler();
  if (!status.ok()) metrics_.CountRefusal(method, status);
  return ToGrpc(status);
}

grpc::Status Service::CreateSession(grpc::ServerContext* context,
                                    const v1::CreateSessionRequest* request,
                                    v1::Session* response) {
  return Serve(__func__, *context, [&] {
    const auto create = [&] { return Session::Create(request->config()); };
    return Reply(table_.Add(request->session_id(), create), response);
  });
}

grpc::Status Service::GetSession(grpc::ServerContext* context, const v1::GetSessionRequest* request,
                                 v1::Session* response) {
  return Serve(__func__, *context,
               [&] { return Reply(table_.Describe(request->session_id()), response); });
}

grpc::Status Service::ListSessions(grpc::ServerContext* context,
                                   const v1::ListSessionsRequest* request,
                                   v1::ListSessionsResponse* response) {
  return Serve(__func__, *context, [&] { return Reply(table_.List(*request), response); });
}

grpc::Status Service::UpdateSession(grpc::ServerContext* context,
                                    const v1::UpdateSessionRequest* request,
                                    v1::Session* response) {
  return Serve(__func__, *context, [&] {
    WARY_RETURN_IF_ERROR(table_.Update(*request));
    return Reply(table_.Describe(request->session_id()), response);
  });
}

grpc::Status Service::DeleteSession(grpc::ServerContext* context,
                                    const v1::DeleteSessionRequest* request,
                                    v1::DeleteSessionResponse* /*response*/) {
  return Serve(__func__, *context, [&] { return table_.Delete(request->session_id()); });
}

grpc::Status Service::Evaluate(grpc::ServerContext* context, const v1::EvaluateRequest* request,
                               v1::EvaluateResponse* response) {
  return Serve(__func__, *context, [&] {
    return long_calls_.Evaluate(*request, [&] { return context->IsCancelled(); }, *response);
  });
}

grpc::Status Service::Forecast(grpc::ServerContext* context, const v1::ForecastRequest* request,
                               v1::ForecastResponse* response) {
  return Serve(__func__, *context, [&] {
    return long_calls_.Forecast(*request, [&] { return context->IsCancelled(); }, *response);
  });
}

grpc::Status Service::ExportSession(grpc::ServerContext* context,
                                    const v1::ExportSessionRequest* request,
                                    grpc::ServerWriter<v1::ExportSessionResponse>* writer) {
  return Serve(__func__, *context, [&]() -> absl::Status {
    WARY_ASSIGN_OR_RETURN(const StreamLimit::Ticket ticket, transfers_.Admit());
    WARY_ASSIGN_OR_RETURN(const v1::Snapshot snapshot, table_.Save(request->session_id()));
    const std::string bytes = Seal(snapshot.SerializeAsString());
    v1::ExportSessionResponse piece;
    for (std::size_t sent = 0; sent < bytes.size(); sent += kChunkBytes) {
      piece.set_chunk(bytes.substr(sent, kChunkBytes));
      if (!writer->Write(piece)) return absl::CancelledError("the caller has gone");
    }
    return absl::OkStatus();
  });
}

grpc::Status Service::ImportSession(grpc::ServerContext* context,
                                    grpc::ServerReader<v1::ImportSessionRequest>* reader,
                                    v1::Session* response) {
  return Serve(__func__, *context, [&]() -> absl::Status {
    WARY_ASSIGN_OR_RETURN(const StreamLimit::Ticket ticket, transfers_.Admit());
    v1::ImportSessionRequest piece;
    bool more = reader->Read(&piece);
    const auto receive = [&]() -> MadeSession {
      std::string bytes;
      for (; more; more = reader->Read(&piece)) {
        if (bytes.size() + piece.chunk().size() > kMaxSnapshotBytes) {
          return absl::InvalidArgumentError(absl::StrCat(
              "the snapshot is longer than the limit of ", kMaxSnapshotBytes, " bytes"));
        }
        WARY_RETURN_IF_ERROR(table_.memory().Admit());
        bytes += piece.chunk();
      }
      v1::Snapshot snapshot;
      WARY_RETURN_IF_ERROR(Unseal(bytes, snapshot));
      return Session::Restore(snapshot);
    };
    return Reply(table_.Add(piece.session_id(), receive), response);
  });
}

grpc::Status Service::CloneSession(grpc::ServerContext* context,
                                   const v1::CloneSessionRequest* request, v1::Session* response) {
  return Serve(__func__, *context, [&] {
    const auto copy = [&]() -> MadeSession {
      WARY_ASSIGN_OR_RETURN(const v1::Snapshot snapshot, table_.Save(request->session_id()));
      return Session::Restore(snapshot);
    };
    return Reply(table_.Add(request->new_session_id(), copy), response);
  });
}

grpc::Status Service::Train(grpc::ServerContext* context,
                            grpc::ServerReaderWriter<v1::TrainResponse, v1::TrainRequest>* stream) {
  return Serve(__func__, *context, [&] {
    return long_calls_.Train(
        [&](v1::TrainRequest& request) { return stream->Read(&request); },
        {[&] { return context->IsCancelled(); },
         [&](const v1::TrainResponse& reply) { return stream->Write(reply); }});
  });
}

grpc::Status Service::Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                            grpc::ServerWriter<v1::WatchResponse>* writer) {
  return Serve(__func__, *context, [&] {
    return long_calls_.Watch(request->session_id(), {[&] { return context->IsCancelled(); },
                                                     [&](const v1::WatchResponse& reply) {
                                                       return writer->Write(reply);
                                                     }});
  });
}

grpc::Status Service::ExportPolicy(grpc::ServerContext* context,
                                   const v1::ExportPolicyRequest* request, v1::Policy* response) {
  return Serve(__func__, *context, [&] {
    return long_calls_.ExportPolicy(
        request->session_id(), [&] { return context->IsCancelled(); }, *response);
  });
}

}  // namespace wary
