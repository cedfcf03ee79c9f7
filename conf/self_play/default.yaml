# Any self_play key, such as self_play.window=20, also turns self-play on.
{}
