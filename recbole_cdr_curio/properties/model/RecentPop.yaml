# RecentPop has no settings of its own.
{}
