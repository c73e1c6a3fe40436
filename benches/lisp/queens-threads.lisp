;;;; A pool of threads that take searches from a locked queue: lists, branches and calls.

(defun safe-p (column placed)
  (loop for other in placed
        for distance from 1
        never (or (= other column) (= (abs (- other column)) distance))))

(defun solutions (size placed)
  (if (= (length placed) size)
      1
      (loop for column below size
            when (safe-p column placed) sum (solutions size (cons column placed)))))

(let* ((size 12)
       (jobs (loop for job below (* 3 size) collect (list (mod job size))))
       (lock (sb-thread:make-mutex)))
  (flet ((work ()
           (loop for job = (sb-thread:with-mutex (lock) (pop jobs))
                 while job sum (solutions size job))))
    (let ((threads (loop repeat 4 collect (sb-thread:make-thread #'work))))
      (format t "~D~%" (reduce #'+ (mapcar #'sb-thread:join-thread threads))))))
