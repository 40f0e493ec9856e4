// Package joblogs tests a queue's logs with whole programs, through kills and backups.
package joblogs
