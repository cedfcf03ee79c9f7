name: dungeon
