apiVersion: v2
name: rollrank
description: Live Redis leaderboards from Kafka events, each counted exactly once
type: application
version: 0.1.0
appVersion: 0.1.0
