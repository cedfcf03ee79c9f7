# Needs cloning.demo_path, which also turns cloning on by itself.
{}
