// Package fleet tests replicas of churn-server on real SeaweedFS and PostgreSQL,
// and kills each of the three while simulated clusters send.
package fleet
