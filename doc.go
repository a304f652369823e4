// Package larder is a cache for the hot read path of a web service.
package larder
