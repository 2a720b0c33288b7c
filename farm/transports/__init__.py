"""Ways to run a command on a board. Pushing and pulling are commands too, so no board needs SFTP or scp."""
