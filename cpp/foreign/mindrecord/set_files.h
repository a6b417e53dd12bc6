// From a name that a user gives to the open files of a MindRecord set.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "foreign/mindrecord/header.h"
#include "io/file.h"

namespace pagerecord::mindrecord {

// Whether the file is a data file in this format, be it damaged or encrypted.
bool IsDataFile(FileSystem& files, const std::string& path);

// Where a set's files are now. A set that was renamed as a whole, or that is one file, is still found.
struct Names {
  std::string stem;
  std::vector<std::string> paths;
};

// From one data file's header. Throws kCorruption.
Names NamesOf(FileSystem& files, const std::string& path);

// The same for a shard's name or a stem, and for a commit that is pending. Empty if that leads to no file in
// this format.
std::optional<Names> Locate(FileSystem& files, const std::string& name);

// The sets in this format whose shard 0 is named after this stem.
std::vector<Names> SetsAtStem(FileSystem& files, const std::string& stem);

struct SetFiles {
  struct Shard {
    std::string path;
    std::unique_ptr<File> file;
    std::string header;  // as stored
    PageList pages;
  };

  std::string stem;
  SetHeader set;
  std::vector<Shard> shards;
  // MindSpore leaves them so if it is killed between two headers, and then refuses the set.
  bool index_fields_differ = false;
};

// All headers as of one moment, checked against each other. With `alone`, only the file that is named.
SetFiles OpenFiles(FileSystem& files, const std::string& name, bool alone, OpenMode mode);

}  // namespace pagerecord::mindrecord
