package pprofwire

// ExportComment marks a profile that churnctl exported, so that it is not counted beside the profiles that it sums.
const ExportComment = "exported by churnctl"
