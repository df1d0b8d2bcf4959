// The store's file: who may use it, its schema, and one transaction on it.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>

#include "cache/database.hpp"

namespace clpulse::store {

enum class Access { read, write };

/// Runs `work` as one transaction, on a connection of its own: nothing stays open between calls,
/// so another process may delete or replace the file at any time. A write creates the folder, the
/// file and the schema; a read of a store that has none yet does not call `work`.
///
/// Throws Failure. After Kind::corrupt the file has been set aside, and a new try starts afresh.
/// One thread at a time: closing a file drops the whole process's POSIX locks on it.
void transact(const std::filesystem::path& file, Access access, std::chrono::milliseconds patience,
              const std::function<void(Database&)>& work);

/// Whether there are tables of subjects and parts. A store of clpulse 0.1 gets them at its next
/// write.
bool has_added_tables(Database& database);

}  // namespace clpulse::store
