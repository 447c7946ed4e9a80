// Child processes, and the files and ports that they need.

#ifndef WARY_TESTS_SUPPORT_PROCESS_H_
#define WARY_TESTS_SUPPORT_PROCESS_H_

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

namespace wary {

// A fresh directory, removed with its contents on destruction.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Returns the path.
std::string WriteFile(const std::string& path, const std::string& text);
// Writes a self-signed path.pem for 127.0.0.1 and localhost, and path.pem.key. Returns the former.
std::string MakeCertificate(const std::string& path);
// "127.0.0.1:PORT", where nothing was listening a moment ago.
std::string FreeAddress();

// A program that dies with the thread that started it. Its standard error goes to a log.
class Process {
 public:
  Process() = default;
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { Stop(SIGKILL); }

  // Looks for words[0] on $PATH. If asked to, waits for the first line of output and returns it.
  std::string Spawn(std::vector<std::string> words, bool read_line = false);
  // Signals it, unless that is 0, and waits. Returns its exit code, or 128 plus the signal that
  // ended it.
  int Stop(int signal = SIGTERM);

  // Returns once every thread has stopped. SIGCONT resumes it.
  void Pause() const;

  pid_t pid() const { return pid_; }
  // A line of its /proc status, such as "VmRSS:".
  double Kibibytes(const std::string& label) const;
  // Used so far by it and its children.
  double CpuSeconds() const;
  std::vector<pid_t> Children() const;
  // Everything written to standard error so far.
  std::string Log() const;
  const TempDir& directory() const { return directory_; }

 private:
  TempDir directory_;
  pid_t pid_ = 0;
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_PROCESS_H_
