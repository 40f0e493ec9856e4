apiVersion: v2
name: weir
description: Workers and collectors that turn files of usage records into exactly-once totals
type: application
version: 0.1.0
kubeVersion: ">=1.31.0-0"
