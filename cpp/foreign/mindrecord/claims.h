// What a new MindRecord set takes the place of.
#pragma once

#include <set>
#include <string>

#include "foreign/mindrecord/journal.h"
#include "foreign/mindrecord/set_files.h"

namespace pagerecord::mindrecord {

// A journal that lacks only the new headers. Throws kStorage (EEXIST) if a set in either format has the stem
// or a file has one of the names, unless `overwrite`; and in any case for a shard of a set with another stem.
Journal ClaimNames(FileSystem& files, const Names& fresh, bool overwrite);

// The files that do belong to the MindRecord sets at the stem.
std::set<std::string> FilesAtStem(FileSystem& files, const std::string& stem);

// Throws kStorage (EEXIST) if the file is a shard of a MindRecord set of several, with another stem.
void RefuseShardOfAnother(FileSystem& files, const std::string& path, const std::string& stem);

}  // namespace pagerecord::mindrecord
